/* A JVM's live objects as an HPROF file. */
#pragma once

#include "attach.h"

/* `path` is the caller's, wherever the JVM runs. This pauses the JVM. */
int heap_dump_write(const Attachment *attachment, const char *path);
