#include "progress.h"

#include <glib.h>
#include <stdio.h>
#include <unistd.h>

#include "clock.h"

static const char FULL[] = "########################";

void progress_show(uint64_t elapsed_ns, uint64_t duration_ns) {
    int width = (int)strlen(FULL);

    elapsed_ns = MIN(elapsed_ns, duration_ns);
    if (isatty(STDERR_FILENO))
        fprintf(stderr, "\r[%-*.*s] %.1f of %g s; Ctrl-C keeps what there is", width,
                (int)(width * elapsed_ns / duration_ns), FULL, (double)elapsed_ns / NS_PER_SECOND,
                (double)duration_ns / NS_PER_SECOND);
}

void progress_hide(void) {
    if (isatty(STDERR_FILENO))
        fputs("\r\033[K", stderr);
}
