#pragma once

/* A C++ or Rust symbol as `ns::function`, without parameters or hash. Any other comes back as it is. */
char *demangle_name(const char *symbol);
