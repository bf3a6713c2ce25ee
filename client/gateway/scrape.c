#include "scrape.h"

#include "clock.h"
#include "ledger.h"
#include "lock.h"
#include "parameters.h"
#include "pprof_file.h"

#include <stdatomic.h>

#define HOUR_NS (3600 * NS_PER_SECOND) /* how far back a cumulative profile begins, and how long it is kept unused */

enum {
    MAX_ACCOUNTS = 4096,
    MAX_ACCOUNT_BYTES = 192 << 20, /* of them all */
};

static const Kind WAITS = {
    .count = {"contentions", "count"}, .weight = {"delay", "nanoseconds"}, .period = {"contentions", "count"}};
static const Kind GOROUTINES = {.count = {"goroutine", "count"}, .period = {"goroutine", "count"}};

typedef struct {
    const char *name;
    const char *source; /* the daemon's kind, or NULL if there is never a sample */
    const Kind *types;  /* NULL for the source's own */
    bool is_cumulative;
    bool is_blocked; /* it leaves out the time that threads run, or could */
} Path;

static const Path PATHS[] = {
    {"profile", "cpu"},
    {"allocs", "alloc", NULL, true},
    {"block", "wall", &WAITS, true, true},
    {"mutex", "lock", &WAITS, true},
    {"goroutine", NULL, &GOROUTINES},
};

/* Of parameters that Go's tools add. */
static const char *const IGNORED_NAMES[] = {"gc", "debug", NULL};

/* Those that stay the same for as long as a service runs. */
static const char *const LASTING_LABELS[] = {"comm", "unit", "container", "pod", "class", "state"};

/* One cumulative profile. */
typedef struct {
    GMutex lock;
    Ledger *ledger;
    int64_t until_ns; /* by the clock of samples, which nobody sets */
    _Atomic uint64_t used_ns;
    atomic_size_t size_bytes;
} Account;

struct Scrapes {
    Upstream *upstream;
    GHashTable *accounts; /* by path and selection */
    GMutex lock;
};

static void account_free(void *account) {
    ledger_free(((Account *)account)->ledger);
    g_free(account);
}

Scrapes *scrapes_new(Upstream *upstream) {
    return g_memdup2(&(Scrapes){upstream, g_hash_table_new_full(g_str_hash, g_str_equal, g_free, account_free)},
                     sizeof(Scrapes));
}

void scrapes_free(Scrapes *scrapes) {
    g_hash_table_unref(scrapes->accounts);
    g_free(scrapes);
}

/* Takes the profile. */
static Reply reply_with(Profile *profile) {
    Reply reply = {MHD_HTTP_OK, "application/octet-stream", pprof_file_encode(profile, 0)};

    profile_free(profile);
    return reply;
}

static int fetch(Turn *turn, const Path *path, Wire__Query *query, Profile **ret, Reply *ret_refusal) {
    int r = upstream_query(turn, query, ret, ret_refusal);
    size_t n_kept = 0;

    if (r < 0 || !path->is_blocked)
        return r;
    Pprof__Profile *message = (*ret)->message;
    for (size_t i = 0; i < message->n_samples; i++)
        if (!g_str_has_prefix(profile_label_text(*ret, message->samples[i], "state"), "runn"))
            message->samples[n_kept++] = message->samples[i];
    message->n_samples = n_kept;
    return 0;
}

static Reply answer_window(Scrapes *scrapes, const Request *request, const Path *path, const Parameters *parameters) {
    const Question *question = &parameters->question;
    const Kind *kind = question->kind ? question->kind : kind_find(path->source);
    Wire__Query query = question_query(question);
    uint64_t start_ns = clock_now_ns();
    g_autoptr(Profile) profile = NULL;
    Reply refusal;

    if (question_needs_probes(question))
        return http_refuse(MHD_HTTP_BAD_REQUEST,
                           "the kind %s is sampled only on request, which a scrape never makes (use profctl)",
                           kind->name);
    /* The samples are being taken anyway, so it only waits. */
    if (question->duration_ns && !http_wait(request, question->duration_ns))
        return http_refuse(MHD_HTTP_SERVICE_UNAVAILABLE, "the gateway is stopping");
    if (question->duration_ns) {
        query.since_ns = (int64_t)start_ns + clock_wall_offset_ns();
        query.until_ns = query.since_ns + question->duration_ns;
    }
    query.kind = (char *)kind->name;
    g_autoptr(Turn) turn = upstream_begin_turn(scrapes->upstream);
    if (fetch(turn, path, &query, &profile, &refusal) < 0)
        return refusal;
    if (!path->types && (parameters->is_whole || ledger_would_fit(profile)))
        return reply_with(g_steal_pointer(&profile));
    g_autoptr(Ledger) ledger = ledger_new(path->types ? path->types : kind, profile->message->period, false);
    ledger_add(ledger, profile);
    return reply_with(ledger_profile(ledger, profile->message->time_nanos, profile->message->duration_nanos));
}

static gboolean is_unused(void *key, void *account, void *total_bytes) {
    *(size_t *)total_bytes += ((Account *)account)->size_bytes;
    return ((Account *)account)->used_ns + HOUR_NS < clock_now_ns();
}

/* NULL if there is no room for a further one: to forget one that is in use would make its values fall. */
static Account *find_account(Scrapes *scrapes, const Path *path, const char *selection) {
    g_autofree char *key = g_strconcat(path->name, " ", selection, NULL);
    LOCK_SCOPE(&scrapes->lock);
    Account *account = g_hash_table_lookup(scrapes->accounts, key);
    size_t total_bytes = 0;

    if (!account) {
        g_hash_table_foreach_remove(scrapes->accounts, is_unused, &total_bytes);
        if (g_hash_table_size(scrapes->accounts) == MAX_ACCOUNTS || total_bytes > MAX_ACCOUNT_BYTES)
            return NULL;
        account = g_new0(Account, 1);
        account->ledger = ledger_new(path->types ? path->types : kind_find(path->source), 1, true);
        account->until_ns = (int64_t)(clock_now_ns() - HOUR_NS);
        g_hash_table_insert(scrapes->accounts, g_steal_pointer(&key), account);
    }
    account->used_ns = clock_now_ns();
    return account;
}

static Reply answer_cumulative(Scrapes *scrapes, const Path *path, const Parameters *parameters) {
    Account *account = find_account(scrapes, path, parameters->key);
    Wire__Query query = question_query(&parameters->question);
    Wire__Detail detail = WIRE__DETAIL__INIT;
    g_autoptr(Profile) news = NULL;
    Reply refusal;

    if (!account)
        return http_refuse(MHD_HTTP_SERVICE_UNAVAILABLE,
                           "the gateway keeps %d cumulative profiles, and %d MB of them, at most", MAX_ACCOUNTS,
                           MAX_ACCOUNT_BYTES >> 20);
    LOCK_SCOPE(&account->lock);
    g_autoptr(Turn) turn = upstream_begin_turn(scrapes->upstream);
    int64_t offset_ns = clock_steady_offset_ns();
    /* Whole milliseconds, as samples have them, so that none falls between two scrapes. */
    int64_t until_ns = (int64_t)(clock_now_ns() / NS_PER_MS * NS_PER_MS);
    detail.only_labels = true;
    detail.labels = (char **)LASTING_LABELS;
    detail.n_labels = G_N_ELEMENTS(LASTING_LABELS);
    query.detail = &detail;
    query.kind = (char *)path->source;
    query.since_ns = account->until_ns + offset_ns;
    query.until_ns = until_ns + offset_ns;
    if (until_ns > account->until_ns && fetch(turn, path, &query, &news, &refusal) < 0)
        return refusal;
    if (news)
        ledger_add(account->ledger, news);
    account->until_ns = until_ns;
    account->size_bytes = ledger_size_bytes(account->ledger);
    return reply_with(ledger_profile(account->ledger, query.until_ns, 0));
}

static Reply answer_path(Scrapes *scrapes, const Request *request, const Path *path) {
    g_auto(Parameters) parameters = {0};
    Question *question = &parameters.question;
    Reply refusal;

    if (parameters_read(request, IGNORED_NAMES, &parameters, &refusal) < 0)
        return refusal;
    if (question->kind && path != PATHS)
        return http_refuse(MHD_HTTP_BAD_REQUEST, "the parameter kind goes with /debug/pprof/profile");
    if (!path->source) {
        g_autoptr(Builder) builder = builder_new(path->types, 1);

        return reply_with(builder_profile(builder, (int64_t)clock_read_ns(CLOCK_REALTIME), 0));
    }
    /* Collectors can send `seconds` here too, and still take the answer for cumulative. */
    if (path->is_cumulative && !question->since_ns && !question->until_ns)
        return answer_cumulative(scrapes, path, &parameters);
    return answer_window(scrapes, request, path, &parameters);
}

Reply scrapes_answer(Scrapes *scrapes, const Request *request, const char *name) {
    for (const Path *path = PATHS; path < PATHS + G_N_ELEMENTS(PATHS); path++)
        if (g_str_equal(name, path->name))
            return answer_path(scrapes, request, path);
    return http_refuse(MHD_HTTP_NOT_FOUND, "there is no profile '%s' (see /debug/pprof/)", name);
}
