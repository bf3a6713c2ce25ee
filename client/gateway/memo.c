#include "memo.h"

#include "lock.h"

static void forget(Memo *memo, size_t index) {
    g_clear_pointer(&memo->entries[index].key, g_free);
    g_clear_pointer(&memo->entries[index].reply.body, g_bytes_unref);
}

void memo_clear(Memo *memo) {
    for (size_t i = 0; i < MEMO_ENTRIES; i++)
        forget(memo, i);
}

static Reply share(Reply reply) {
    return (Reply){reply.status, reply.type, g_bytes_ref(reply.body)};
}

bool memo_find(Memo *memo, const char *key, Reply *ret) {
    LOCK_SCOPE(&memo->lock);

    for (size_t i = 0; i < MEMO_ENTRIES; i++) {
        if (g_strcmp0(memo->entries[i].key, key) != 0)
            continue;
        memo->entries[i].last_use = ++memo->n_uses;
        *ret = share(memo->entries[i].reply);
        return true;
    }
    return false;
}

void memo_keep(Memo *memo, const char *key, Reply reply) {
    LOCK_SCOPE(&memo->lock);
    size_t oldest = 0;

    for (size_t i = 1; i < MEMO_ENTRIES; i++)
        if (memo->entries[i].last_use < memo->entries[oldest].last_use)
            oldest = i;
    forget(memo, oldest);
    memo->entries[oldest].key = g_strdup(key);
    memo->entries[oldest].reply = share(reply);
    memo->entries[oldest].last_use = ++memo->n_uses;
}
