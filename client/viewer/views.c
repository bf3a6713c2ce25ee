#include "views.h"

#include <errno.h>

#include "clock.h"
#include "diagnosis.h"
#include "difference.h"
#include "flame.h"
#include "message.h"
#include "palette.h"
#include "timeline.h"
#include "tracks.h"

enum {
    MIN_STEP_MS = 100, /* of the daemon's samples, so that a step has a few */
    MAX_SUBJECTS = 200,
    MAX_FUNCTIONS = 1500, /* by self, and as many by total */
    MAX_CHANGES = 300,
    MAX_HOLDERS = 50,
};

static json_t *rank(const Profile *profile, const char *by, SortKey sort, unsigned limit) {
    Ranking ranking = {.sort = sort, .limit = limit};

    grouping_parse(by, &ranking.grouping);
    return ranking_report(&ranking, profile, profile_default_type(profile));
}

static json_t *list_warnings(const Profile *profile) {
    json_t *warnings = json_array();

    for (size_t i = 0; i < profile->message->n_comments; i++) {
        const char *comment = profile_text(profile, profile->message->comments[i]);
        if (!g_str_has_prefix(comment, USUAL_WEIGHT) && !strstr(comment, "go back only"))
            json_array_append_new(warnings, json_string(comment));
    }
    return warnings;
}

static int make_about(const Provider *provider, const ViewOrder *order, json_t **ret) {
    json_t *palette = json_array();

    for (size_t i = 0; i < G_N_ELEMENTS(PALETTE); i++)
        json_array_append_new(palette, json_pack("{ss ss}", "name", PALETTE[i].name, "colour", PALETTE[i].colour));
    *ret = json_pack("{so sb sb so}", "title", sheet_text(provider->title), "is_saved", provider->saved != NULL,
                     "has_locks", !provider->saved || profile_find_type(provider->saved, "delay") >= 0, "palette",
                     palette);
    return 0;
}

static int make_subjects(const Provider *provider, const ViewOrder *order, json_t **ret) {
    static const char *const LABELS[] = {"pid", "comm", "unit", "container"};
    Wire__Detail detail = WIRE__DETAIL__INIT;
    g_autoptr(Profile) profile = NULL;

    detail.only_labels = detail.no_stacks = true;
    detail.labels = (char **)LABELS;
    detail.n_labels = G_N_ELEMENTS(LABELS);
    int r = provider_fetch(provider, order->question, &detail, &profile);
    if (r < 0)
        return r;
    *ret = json_object();
    for (const char *const *by = (const char *[]){"unit", "container", "process", NULL}; *by; by++)
        json_object_set_new(*ret, *by, rank(profile, *by, SORT_SELF, MAX_SUBJECTS));
    return 0;
}

static int fetch_over_time(const Provider *provider, const Question *question, int64_t step_ms, Profile **ret) {
    const Grouping *by_thread;

    grouping_parse("thread", &by_thread);
    Wire__Detail detail = grouping_detail(by_thread);
    detail.step_ns = step_ms * NS_PER_MS;
    return provider_fetch(provider, question, &detail, ret);
}

static int64_t choose_step_ms(int64_t length_ns) {
    return MAX(length_ns / TIMELINE_STEPS / (int64_t)NS_PER_MS, MIN_STEP_MS);
}

static void add_jvm_tracks(const Provider *provider, Question *question, Bins bins, json_t *report) {
    g_auto(Link) link = LINK_CLOSED;
    g_autoptr(Profile) profile = NULL;
    g_autoptr(json_t) events = NULL;

    question->kind = &KINDS[KIND_ALLOC];
    if (fetch_over_time(provider, question, bins.step_ms, &profile) >= 0 && profile->message->n_samples)
        json_array_append_new(json_object_get(report, "tracks"), tracks_report(profile, bins, false));
    question->selection.tid = 0;
    if (provider_connect(provider, &link) >= 0 && timeline_fetch_jvms(&link, question, &events) >= 0)
        json_object_set_new(report, "pauses", timeline_select(events, "collection"));
}

static int make_timeline(const Provider *provider, const ViewOrder *order, json_t **ret) {
    Question question = *order->question;
    int64_t step_ms = provider->saved ? 0 : choose_step_ms(question_length_ns(&question));
    g_autoptr(Profile) profile = NULL;

    int r = fetch_over_time(provider, &question, step_ms, &profile);
    /* The samples may not go back as far. */
    if (r >= 0 && choose_step_ms(profile->message->duration_nanos) < step_ms / 2) {
        step_ms = choose_step_ms(profile->message->duration_nanos);
        g_clear_pointer(&profile, profile_free);
        r = fetch_over_time(provider, &question, step_ms, &profile);
    }
    if (r < 0)
        return r;
    Bins bins = tracks_choose_bins(profile, step_ms);
    *ret = json_pack("{sI sI s[o] s[]}", "since_ms", (json_int_t)bins.since_ms, "step_ms", (json_int_t)bins.step_ms,
                     "tracks", tracks_report(profile, bins, true), "pauses");
    if (!provider->saved && bins.count)
        add_jvm_tracks(provider, &question, bins, *ret);
    return 0;
}

/* The heaviest by self, and then those that are among the heaviest only by total. */
static json_t *make_table(const Profile *profile) {
    json_t *table = rank(profile, "function", SORT_SELF, MAX_FUNCTIONS), *rows = json_object_get(table, "rows");
    g_autoptr(json_t) by_total =
        sheet_number(table, "row_count") > MAX_FUNCTIONS ? rank(profile, "function", SORT_TOTAL, MAX_FUNCTIONS) : NULL;
    g_autoptr(json_t) listed = json_object();
    const json_t *further = json_object_get(by_total, "rows");

    for (size_t i = 0; i < json_array_size(rows); i++)
        json_object_set(listed, sheet_string(json_array_get(rows, i), "name"), json_true());
    for (size_t i = 0; i < json_array_size(further); i++)
        if (!json_object_get(listed, sheet_string(json_array_get(further, i), "name")))
            json_array_append(rows, json_array_get(further, i));
    flame_add_neighbours(rows, profile);
    return table;
}

static json_t *make_difference(const Profile *base, const Profile *profile) {
    Ranking ranking = {GROUPINGS};
    g_auto(Series) before = series_make(&ranking);
    g_auto(Series) after = series_make(&ranking);

    series_add_window(&before, base, profile_default_type(base));
    series_add_window(&after, profile, profile_default_type(profile));
    return difference_report(&before, &after, MAX_CHANGES);
}

static int fetch_stacks(const Provider *provider, const Question *question, bool is_compared, Profile **ret) {
    Wire__Detail detail = grouping_detail(GROUPINGS);

    detail.step_ns = is_compared ? series_step_ns(question_length_ns(question)) : 0;
    return provider_fetch(provider, question, &detail, ret);
}

static int make_profile(const Provider *provider, const ViewOrder *order, json_t **ret) {
    g_autoptr(Profile) profile = NULL, base = NULL;
    Question earlier = *order->question;

    earlier.since_ns = order->base_since_ns;
    earlier.until_ns = order->base_until_ns;
    int r = fetch_stacks(provider, order->question, earlier.since_ns, &profile);
    if (r >= 0 && earlier.since_ns)
        r = fetch_stacks(provider, &earlier, true, &base);
    if (r < 0)
        return r;
    *ret = json_pack("{so so so*}", "table", make_table(profile), "warnings", list_warnings(profile), "difference",
                     base ? make_difference(base, profile) : NULL);
    for (int is_inverted = 0; is_inverted < 2; is_inverted++)
        if (order->is_final || is_inverted == order->is_inverted)
            json_object_set_new(*ret, is_inverted ? "inverted" : "flame", flame_report(profile, base, is_inverted));
    return 0;
}

static int make_locks(const Provider *provider, const ViewOrder *order, json_t **ret) {
    Question question = *order->question;
    Wire__Detail detail = WIRE__DETAIL__INIT;
    g_autoptr(Profile) profile = NULL;

    question.kind = &KINDS[KIND_LOCK];
    detail.no_stacks = true;
    int r = provider_fetch(provider, &question, &detail, &profile);
    if (r >= 0)
        *ret = rank(profile, "holder", SORT_SELF, MAX_HOLDERS);
    return r;
}

static int make_jvms(const Provider *provider, const ViewOrder *order, json_t **ret) {
    g_auto(Link) link = LINK_CLOSED;
    g_autoptr(json_t) events = NULL;
    int r = provider->saved ? 0 : provider_connect(provider, &link);

    if (r >= 0 && !provider->saved)
        r = timeline_fetch_jvms(&link, order->question, &events);
    if (r >= 0)
        *ret = json_pack("{so so}", "readings", timeline_select(events, "reading"), "collections",
                         timeline_select(events, "collection"));
    return r;
}

static int make_findings(const Provider *provider, const ViewOrder *order, json_t **ret) {
    Question question = *order->question;
    Wire__Detail detail = WIRE__DETAIL__INIT;
    Profile *saved = NULL;
    Evidence evidence;

    detail.no_lines = true;
    question.socket = (char *)provider->socket;
    question.input = provider->saved ? (char *)provider->title : NULL;
    question.detail = &detail;
    question.kind = NULL;
    question.duration_ns = 0;
    int r = provider->saved ? provider_fetch(provider, &question, NULL, &saved) : 0;
    if (r < 0)
        return r;
    r = saved ? evidence_of_file(&evidence, &question, saved) : evidence_gather(&evidence, &question);
    if (r >= 0)
        *ret = diagnosis_report(&evidence, &question);
    return evidence_close(&evidence, r);
}

const View VIEWS[] = {
    {"about", make_about}, {"subjects", make_subjects}, {"timeline", make_timeline}, {"profile", make_profile},
    {"locks", make_locks}, {"jvms", make_jvms},         {"findings", make_findings}, {NULL},
};
