#include "quota.h"

#include <sys/resource.h>
#include <unistd.h>

#include "lock.h"

enum {
    MAX_CONNECTIONS = 1024,
    ROOT_CONNECTIONS = 128,
    READER_CONNECTIONS = 256, /* a gateway has one for each scrape */
    ROOT_SAMPLERS = 8,
    USERS_AT_FULL_FREQUENCY = 4,
    WORKERS = 2, /* for root and readers. A large query takes tens of megabytes. */
    WORK_NICENESS = 10,
};

typedef struct {
    Claim used;
    unsigned n_working;
} Account;

struct Quota {
    const Settings *settings;
    int niceness;
    GHashTable *accounts; /* by user, while they have a connection */
    GMutex lock;
    GCond work_ended;
    Claim of_users;
    unsigned n_connections;
};

Quota *quota_new(const Settings *settings) {
    return g_memdup2(&(Quota){settings, getpriority(PRIO_PROCESS, 0), g_hash_table_new_full(NULL, NULL, NULL, g_free)},
                     sizeof(Quota));
}

void quota_free(Quota *quota) {
    if (quota)
        g_hash_table_unref(quota->accounts);
    g_free(quota);
}

static Account *find_account(const Quota *quota, const Viewer *viewer) {
    return g_hash_table_lookup(quota->accounts, GUINT_TO_POINTER(viewer->uid));
}

static void add(Claim *sum, Claim claim, int sign) {
    sum->n_connections += sign * claim.n_connections;
    sum->n_recordings += sign * claim.n_recordings;
    sum->n_samplers += sign * claim.n_samplers;
    sum->frequency_hz += sign * claim.frequency_hz;
}

static char *judge(const Quota *quota, const Viewer *viewer, Claim claim) {
    const Account *account = find_account(quota, viewer);
    const Settings *settings = quota->settings;
    Claim own = account ? account->used : (Claim){0}, all = quota->of_users;

    add(&own, claim, 1);
    add(&all, claim, 1);
    if (quota->n_connections + claim.n_connections > MAX_CONNECTIONS ||
        (viewer->uid && claim.n_connections &&
         all.n_connections > MAX_CONNECTIONS - ROOT_CONNECTIONS - (viewer->reads_all ? 0 : READER_CONNECTIONS)))
        return g_strdup_printf("the daemon has too many clients: the limit is %d, of which %d are left for root and %d "
                               "for readers (try again later)",
                               MAX_CONNECTIONS, ROOT_CONNECTIONS, READER_CONNECTIONS);
    if (!viewer->uid)
        return NULL;
    unsigned max_connections = viewer->reads_all ? READER_CONNECTIONS : settings->user_connections;
    if (claim.n_connections && own.n_connections > max_connections)
        return g_strdup_printf("a user may have %u connections at once (see the setting user.connections)",
                               max_connections);
    if (claim.n_recordings &&
        (viewer->reads_all ? own.n_samplers * claim.n_samplers : own.n_recordings) > settings->user_recordings)
        return g_strdup_printf("a user may have %u recordings at once (see the setting user.recordings)",
                               settings->user_recordings);
    if (claim.n_samplers && own.frequency_hz > settings->user_frequency_hz)
        return g_strdup_printf(
            "a user's recordings may take %u Hz in all (lower --frequency, or see the setting user.frequency)",
            settings->user_frequency_hz);
    if (claim.n_samplers && (all.n_samplers >= MAX_SAMPLERS - ROOT_SAMPLERS ||
                             all.frequency_hz > USERS_AT_FULL_FREQUENCY * settings->user_frequency_hz))
        return g_strdup_printf("other users' recordings leave no room for a frequency of its own: together they may "
                               "have %d recordings and %u Hz (try again later)",
                               MAX_SAMPLERS - ROOT_SAMPLERS - 1, USERS_AT_FULL_FREQUENCY * settings->user_frequency_hz);
    return NULL;
}

static void book(Quota *quota, const Viewer *viewer, Claim claim, int sign) {
    if (!find_account(quota, viewer))
        g_hash_table_insert(quota->accounts, GUINT_TO_POINTER(viewer->uid), g_new0(Account, 1));
    Account *account = find_account(quota, viewer);

    add(&account->used, claim, sign);
    if (viewer->uid)
        add(&quota->of_users, claim, sign);
    quota->n_connections += sign * claim.n_connections;
    if (!account->used.n_connections)
        g_hash_table_remove(quota->accounts, GUINT_TO_POINTER(viewer->uid));
}

char *quota_take(Quota *quota, const Viewer *viewer, Claim claim) {
    LOCK_SCOPE(&quota->lock);
    char *refusal = judge(quota, viewer, claim);

    if (!refusal)
        book(quota, viewer, claim, 1);
    return refusal;
}

void quota_give_back(Quota *quota, const Viewer *viewer, Claim claim) {
    LOCK_SCOPE(&quota->lock);

    book(quota, viewer, claim, -1);
}

void quota_begin_work(Quota *quota, const Viewer *viewer) {
    LOCK_SCOPE(&quota->lock);
    Account *account = find_account(quota, viewer);

    while (account->n_working >= (!viewer->uid || viewer->reads_all ? WORKERS : 1))
        g_cond_wait(&quota->work_ended, &quota->lock);
    account->n_working++;
    setpriority(PRIO_PROCESS, gettid(), viewer->uid ? WORK_NICENESS : 0);
}

void quota_end_work(Quota *quota, const Viewer *viewer) {
    setpriority(PRIO_PROCESS, gettid(), quota->niceness);
    LOCK_SCOPE(&quota->lock);

    find_account(quota, viewer)->n_working--;
    g_cond_broadcast(&quota->work_ended);
}
