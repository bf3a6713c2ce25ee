/* The programs that come with profctl. */
#pragma once

/* Its path: beside profctl, as in a build, or else in `directory`, which is relative to that. */
char *companion_find(const char *name, const char *directory);
