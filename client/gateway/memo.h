/* The last few replies, for questions whose answers cannot change. Any thread may call. */
#pragma once

#include "http.h"

enum {
    MEMO_ENTRIES = 16 /* every view of the page, for a window or two */
};

/* It starts as zeros. */
typedef struct {
    GMutex lock;
    struct {
        char *key;
        Reply reply;
        uint64_t last_use;
    } entries[MEMO_ENTRIES];
    uint64_t n_uses;
} Memo;

void memo_clear(Memo *memo);

bool memo_find(Memo *memo, const char *key, Reply *ret);

/* The caller keeps its reply. */
void memo_keep(Memo *memo, const char *key, Reply reply);
