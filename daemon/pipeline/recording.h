/* The samples that one request collects from now on. */
#pragma once

#include "kind.h"
#include "store.h"

typedef struct {
    /* What is asked for. */
    const Kind *kind;
    Selector selector;
    pid_t command_pid;     /* if not 0, only this process and those that it starts */
    unsigned frequency_hz; /* 0 for the samples that are taken anyway */

    /* The pipeline's. */
    uint32_t command;
    int sampler;
    uint64_t since_ns;
    uint64_t until_ns;
    Store *store;
} Recording;

static inline bool recording_has_command(const Recording *recording, const uint32_t *commands) {
    for (int i = 0; i < MAX_COMMANDS; i++)
        if (commands[i] == recording->command)
            return true;
    return !recording->command;
}

static inline bool recording_wants(const Recording *recording, const struct record *record, const Origin *origin) {
    return record->sampler == recording->sampler && record->time_ns >= recording->since_ns &&
           record->time_ns < recording->until_ns && recording_has_command(recording, record->commands) &&
           selector_matches(&recording->selector, origin);
}
