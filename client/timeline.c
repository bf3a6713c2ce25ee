#include "timeline.h"

#include <sys/wait.h>

#include "clock.h"
#include "sorted.h"

#define COLLECTION "collection: "

typedef struct {
    int64_t time_ms;
    const char *name;
    const Pprof__Sample *sample;
} Event;

static int rank_of(const Event *event) {
    return g_str_equal(event->name, "start") ? 0 : g_str_equal(event->name, "exit") ? 2 : 1;
}

static int compare_events(const void *a, const void *b) {
    const Event *first = a, *second = b;

    return 2 * SORTED_COMPARE(first->time_ms, second->time_ms) + SORTED_COMPARE(rank_of(first), rank_of(second));
}

static json_t *begin_row(const Profile *profile, const Event *event, const char *name) {
    json_t *row = json_pack("{sI ss}", "time_ns", event->time_ms * (json_int_t)NS_PER_MS, "event", name);

    for (const char *const *key = (const char *[]){"pid", "started_ms", "comm", "unit", "container", NULL}; *key;
         key++) {
        const Pprof__Label *label = profile_label(profile, event->sample, *key);

        if (label)
            json_object_set_new(row, *key, sheet_label(profile, label));
    }
    return row;
}

static void add_process_event(json_t *rows, const Profile *profile, const Event *event, json_t *unused) {
    json_t *row = begin_row(profile, event, event->name);
    int status = (int)event->sample->values[1];

    if (g_str_equal(event->name, "exit"))
        json_object_set_new(row, WIFSIGNALED(status) ? "signal" : "status",
                            json_integer(WIFSIGNALED(status) ? WTERMSIG(status) : WEXITSTATUS(status)));
    json_array_append_new(rows, row);
}

/* `latest` has each process's last reading. */
static void add_reading(json_t *rows, const Profile *profile, const Event *event, json_t *latest) {
    const int64_t *values = event->sample->values;

    if (g_str_has_prefix(event->name, COLLECTION)) {
        json_t *row = begin_row(profile, event, "collection");

        json_object_update_new(row, json_pack("{ss sI sI}", "collector", event->name + strlen(COLLECTION), "count",
                                              (json_int_t)values[0], "pause_ns", (json_int_t)values[1]));
        json_array_append_new(rows, row);
        return;
    }
    g_autofree char *process =
        g_strdup_printf("%" G_GINT64_FORMAT " %" G_GINT64_FORMAT, profile_label_number(profile, event->sample, "pid"),
                        profile_label_number(profile, event->sample, "started_ms"));
    json_t *row = json_object_get(latest, process);
    if (!row || sheet_number(row, "time_ns") != event->time_ms * (json_int_t)NS_PER_MS) {
        json_t *next = begin_row(profile, event, "reading");

        json_object_update_missing(next, row);
        json_array_append(rows, row = next);
        json_object_set_new(latest, process, row);
    }
    json_object_set_new(row, event->name, json_integer(values[1]));
}

static int fetch(Link *link, const Question *question, KindId kind,
                 void (*add)(json_t *, const Profile *, const Event *, json_t *), json_t **ret) {
    g_autoptr(GArray) events = g_array_new(FALSE, FALSE, sizeof(Event));
    g_autoptr(json_t) state = json_object();
    g_autoptr(Profile) profile = NULL;
    Wire__Query query = question_query(question);
    Wire__Detail detail = WIRE__DETAIL__INIT;

    detail.step_ns = NS_PER_MS;
    query.detail = &detail;
    query.kind = (char *)KINDS[kind].name;
    link_send(link, REQUEST(QUERY, query, &query), -1);
    int r = link_receive_profile(link, &profile);
    if (r < 0)
        return r;
    const Pprof__Profile *message = profile->message;
    for (size_t i = 0; i < message->n_samples; i++) {
        const Pprof__Sample *sample = message->samples[i];
        const Pprof__Location *location = sample->n_locations ? message->locations[sample->locations[0] - 1] : NULL;

        if (location && location->n_lines && sample->n_values == 2)
            g_array_append_vals(
                events,
                &(Event){profile_label_number(profile, sample, "time_ms"),
                         profile_text(profile, message->functions[location->lines[0]->function - 1]->name), sample},
                1);
    }
    g_array_sort(events, compare_events);
    *ret = json_array();
    for (guint i = 0; i < events->len; i++)
        add(*ret, profile, &g_array_index(events, Event, i), state);
    return 0;
}

int timeline_fetch_processes(Link *link, const Question *question, json_t **ret) {
    return fetch(link, question, KIND_PROCESS, add_process_event, ret);
}

int timeline_fetch_jvms(Link *link, const Question *question, json_t **ret) {
    return fetch(link, question, KIND_JVM, add_reading, ret);
}

int timeline_fetch_memory(Link *link, const Question *question, json_t **ret) {
    return fetch(link, question, KIND_MEMORY, add_reading, ret);
}

json_t *timeline_select(const json_t *all, const char *event) {
    json_t *rows = json_array();

    for (size_t i = 0; i < json_array_size(all); i++)
        if (g_str_equal(json_string_value(json_object_get(json_array_get(all, i), "event")), event))
            json_array_append(rows, json_array_get(all, i));
    return rows;
}
