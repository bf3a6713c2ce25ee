#include "patience.h"

#include <sys/socket.h>

#include "clock.h"
#include "duration.h"
#include "message.h"

enum {
    DEFAULT_SECONDS = 30,
    MAX_SECONDS = 24 * 60 * 60,
};

/* 0 if the variable is wrong. */
static int read_ms(void) {
    const char *text = getenv(PATIENCE_VARIABLE);
    int64_t duration_ns = DEFAULT_SECONDS * NS_PER_SECOND;

    if (text && *text && (!duration_parse(text, &duration_ns) || duration_ns > MAX_SECONDS * (int64_t)NS_PER_SECOND))
        return 0;
    return (int)(duration_ns / (int64_t)NS_PER_MS);
}

int patience_check(void) {
    return read_ms() ? 0
                     : message_usage(PATIENCE_VARIABLE " must be a number of seconds above 0 and up to %d, not '%s'",
                                     MAX_SECONDS, getenv(PATIENCE_VARIABLE));
}

int patience_ms(void) {
    return MAX(read_ms(), 1);
}

void patience_apply(int fd) {
    struct timeval pause = {patience_ms() / 1000, patience_ms() % 1000 * 1000L};

    setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &pause, sizeof pause);
    setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &pause, sizeof pause);
}
