#include "question.h"

#include <sys/stat.h>

#include "cgroup.h"
#include "clock.h"
#include "descriptor.h"
#include "duration.h"
#include "message.h"
#include "moment.h"
#include "patience.h"
#include "spelling.h"
#include "text.h"

enum {
    DEFAULT_BUDGET_PERCENT = 10
};

/* As they were typed. */
typedef struct {
    char **pids;
    char *tid, *comm, *unit, *container, *since, *until, *kind, *seconds, *frequency, *budget, *focus, *ignore, *hide;
} Texts;

static void texts_clear(Texts *texts) {
    char *all[] = {texts->tid,   texts->comm,   texts->unit,    texts->container, texts->since,
                   texts->until, texts->kind,   texts->seconds, texts->frequency, texts->budget,
                   texts->focus, texts->ignore, texts->hide};

    g_strfreev(texts->pids);
    for (size_t i = 0; i < G_N_ELEMENTS(all); i++)
        g_free(all[i]);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Texts, texts_clear)

void question_clear(Question *question) {
    sieve_clear(&question->sieve);
    g_strfreev(question->arguments);
    g_free(question->socket);
    g_free(question->cgroup);
    g_free(question->input);
    g_free(question->selection.pids);
    g_free(question->selection.comm);
    g_free(question->selection.unit);
    g_free(question->selection.container);
}

int question_parse_number(const char *option, const char *text, unsigned min, unsigned max, unsigned *ret) {
    g_autofree char *bare = g_strstrip(g_strdup(text));
    guint64 number;

    if (!g_ascii_string_to_unsigned(bare, 10, min, max, &number, NULL))
        return message_usage("%s must be a whole number from %u to %u, not '%s'", option, min, max, text);
    *ret = number;
    return 0;
}

static int read_name(const char *option, char *text, char **ret) {
    *ret = g_strdup(text ? text : "");
    return text && !*text ? message_usage("%s is empty", option) : 0;
}

/* As `docker inspect` and `kubectl describe` print them: /name, docker://ID. */
static char *bare_container(char *text) {
    char *slash = text ? strrchr(g_strstrip(text), '/') : NULL;

    return slash ? slash + 1 : text;
}

static int read_whose(Texts *texts, Question *question) {
    Wire__Selection *selection = &question->selection;
    g_autofree char *list = texts->pids ? g_strjoinv(",", texts->pids) : NULL;
    g_auto(GStrv) pids = g_strsplit_set(list ? list : "", ", \t\r\n", -1);
    int r = 0;

    selection->pids = g_new(uint32_t, g_strv_length(pids));
    for (char **pid = pids; *pid && r >= 0; pid++)
        if (**pid)
            r = question_parse_number("--pid", *pid, 1, INT_MAX, &selection->pids[selection->n_pids++]);
    if (r >= 0 && list && !selection->n_pids)
        return message_usage("--pid is empty");
    if (r >= 0 && texts->tid)
        r = question_parse_number("--tid", texts->tid, 1, INT_MAX, &selection->tid);
    if (r >= 0)
        r = read_name("--comm", texts->comm, &selection->comm);
    if (r >= 0)
        r = read_name("--unit", texts->unit ? g_strstrip(texts->unit) : NULL, &selection->unit);
    if (r >= 0)
        r = read_name("--container", bare_container(texts->container), &selection->container);
    if (r < 0 || !question->cgroup)
        return r;

    scoped_fd fd = cgroup_open(question->cgroup);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0)
        return message_fail(fd, "cannot use the cgroup %s: %s", question->cgroup, cgroup_strerror(fd));
    selection->cgroup_id = status.st_ino;
    return 0;
}

static int read_time(const char *option, const char *text, GDateTime *now, int64_t *ret_ns) {
    if (!text || moment_parse(text, now, ret_ns))
        return 0;
    return message_usage("%s cannot read '%s' as a time (try 90s, 1h30m, 14:05, 'yesterday 23:00' or 2030-01-31T14:05)",
                         option, text);
}

static int read_when(const Texts *texts, Question *question) {
    g_autoptr(GDateTime) now = g_date_time_new_now_local();

    int r = read_time("--since", texts->since, now, &question->since_ns);
    if (r >= 0)
        r = read_time("--until", texts->until, now, &question->until_ns);
    if (r >= 0 && texts->frequency)
        r = question_parse_number("--frequency", texts->frequency, 1, MAX_FREQUENCY_HZ, &question->frequency_hz);
    if (r < 0)
        return r;
    if (texts->seconds && (!duration_parse(texts->seconds, &question->duration_ns) || !question->duration_ns ||
                           question->duration_ns > MAX_RECORDING_SECONDS * (int64_t)NS_PER_SECOND))
        return message_usage("--seconds must be a number above 0 and up to %d, not '%s'", MAX_RECORDING_SECONDS,
                             texts->seconds);
    if (question->since_ns > (int64_t)clock_read_ns(CLOCK_REALTIME))
        return message_usage("--since %s is in the future", texts->since);
    if (texts->until && question->since_ns >= question->until_ns)
        return message_usage("--since %s is not before --until %s", texts->since, texts->until);
    return 0;
}

static int read_kind(const char *name, Question *question) {
    g_autofree char *plain = name ? text_plain(name) : NULL;
    g_autoptr(GString) names = g_string_new(NULL);

    if (!name || ((question->kind = kind_find(plain)) && !question->kind->is_timeline))
        return 0;
    for (int i = 0; !KINDS[i].is_timeline; i++)
        g_string_append_printf(names, "%s%s", i ? ", " : "", KINDS[i].name);
    return message_usage("there is no kind '%s' (--kind takes %s)", name, names->str);
}

static int read_budget(char *text, Question *question) {
    bool allocates = question->kind && (question->kind->id == KIND_ALLOC || question->kind->id == KIND_LIVE);

    if ((text || question->is_native) && !allocates)
        return message_usage("%s goes with --kind alloc or --kind live", text ? "--budget" : "--native");
    if (!text) {
        question->budget_percent = question->command ? 0 : DEFAULT_BUDGET_PERCENT;
        return 0;
    }
    if (question->command && !question->duration_ns)
        return message_usage("--budget is a share of the window, so with a command it needs --seconds");
    if (g_str_has_suffix(g_strchomp(text), "%"))
        text[strlen(text) - 1] = '\0';
    return question_parse_number("--budget", text, 1, 100, &question->budget_percent);
}

static int read_sieve(const Texts *texts, Sieve *sieve) {
    int r = sieve_parse("--focus", texts->focus, &sieve->focus);

    if (r >= 0)
        r = sieve_parse("--ignore", texts->ignore, &sieve->ignore);
    return r < 0 ? r : sieve_parse("--hide", texts->hide, &sieve->hide);
}

static int check_agreement(const Question *question) {
    bool is_past = question->since_ns || question->until_ns;

    if (question->command && !*question->command)
        return message_usage("there is no command after --");
    if (question->input && (is_past || question_is_recording(question) || question->frequency_hz || question->cgroup))
        return message_usage(
            "-i reads a finished profile, so it does not go with a time, a frequency, a cgroup or a command");
    if (is_past && question_needs_probes(question))
        return message_usage(
            "native allocations are probed only on request, so they have no past (leave out --since and --until)");
    if (question_needs_probes(question) && !question->input && !question->command && !question->selection.n_pids)
        return message_usage("native allocations are probed process by process (give --pid, or a command)");
    if (is_past && question_is_recording(question))
        return message_usage(
            "--since and --until look back, while --seconds and a command look ahead: give one or the other");
    if (question->frequency_hz && !question_is_recording(question))
        return message_usage("--frequency is for samples from now on: add --seconds N or a command");
    if (question->command && (question->selection.n_pids || question->selection.tid))
        return message_usage("a command is profiled by itself, so it does not go with --pid or --tid");
    return 0;
}

static void add_options(GArray *entries, Asks asks, Texts *texts, Question *question) {
    const struct {
        Asks asks;
        GOptionEntry entry;
    } options[] = {
        {ASKS_WHOSE,
         {"pid", 'p', 0, G_OPTION_ARG_FILENAME_ARRAY, &texts->pids, "Only these processes", "PID[,PID...]"}},
        {ASKS_WHOSE, TEXT_OPTION("tid", 0, &texts->tid, "Only this thread", "TID")},
        {ASKS_WHOSE, TEXT_OPTION("comm", 0, &texts->comm, "Only processes with this name", "NAME")},
        {ASKS_WHOSE, TEXT_OPTION("unit", 'u', &texts->unit, "Only this systemd unit", "UNIT")},
        {ASKS_WHOSE, TEXT_OPTION("container", 0, &texts->container,
                                 "Only this container, by its name or the start of its id", "CONTAINER")},
        {ASKS_WHOSE, TEXT_OPTION("cgroup", 0, &question->cgroup, "Only this cgroup and those below it", "DIR")},
        {ASKS_PAST,
         TEXT_OPTION("since", 0, &texts->since, "From this time: 90s, 2h, 14:05, or a date and time", "TIME")},
        {ASKS_PAST, TEXT_OPTION("until", 0, &texts->until, "Up to this time", "TIME")},
        {ASKS_PROFILE, TEXT_OPTION("seconds", 0, &texts->seconds, "From now on, for this long", "N")},
        {ASKS_SAMPLES,
         TEXT_OPTION("frequency", 0, &texts->frequency, "Samples a second, with --seconds or a command", "HZ")},
        {ASKS_SAMPLES,
         TEXT_OPTION("kind", 0, &texts->kind, "What to weigh: cpu, wall, lock, alloc, live or faults", "KIND")},
        {ASKS_SAMPLES,
         {"native", 0, 0, G_OPTION_ARG_NONE, &question->is_native, "In a JVM, malloc's memory and not the Java heap's",
          NULL}},
        {ASKS_PROFILE,
         TEXT_OPTION("budget", 0, &texts->budget, "How much of the window probes may cost a thread (10)", "PERCENT")},
        {ASKS_PROFILE,
         TEXT_OPTION("input", 'i', &question->input, "Read a pprof file instead, or - for standard input", "FILE")},
        {ASKS_SAMPLES, TEXT_OPTION("focus", 0, &texts->focus, "Only stacks with a frame that matches", "REGEX")},
        {ASKS_SAMPLES, TEXT_OPTION("ignore", 0, &texts->ignore, "Only stacks with none that does", "REGEX")},
        {ASKS_SAMPLES, TEXT_OPTION("hide", 0, &texts->hide, "Leave out the frames that match", "REGEX")},
        {ASKS_JSON, {"json", 0, 0, G_OPTION_ARG_NONE, &question->wants_json, "Print JSON", NULL}},
        {0, TEXT_OPTION("socket", 0, &question->socket, "The daemon's socket, not PROFD_SOCKET or " DEFAULT_SOCKET_PATH,
                        "PATH")},
    };

    for (size_t i = 0; i < G_N_ELEMENTS(options); i++)
        if ((asks & options[i].asks) == options[i].asks)
            g_array_append_val(entries, options[i].entry);
}

int question_parse(char **argv, const char *summary, Asks asks, const GOptionEntry *own, Question *question) {
    bool takes_command = (asks & ASKS_PROFILE) == ASKS_PROFILE;
    g_autofree char *usage =
        g_strjoin(" ", question->usage ? question->usage : "", takes_command ? "[-- COMMAND...]" : "", NULL);
    g_autoptr(GOptionContext) context = g_option_context_new(g_strstrip(usage));
    g_autofree char *name = g_strconcat("profctl ", argv[0], NULL);
    g_autoptr(GError) error = NULL;
    g_autoptr(GArray) entries = g_array_new(TRUE, TRUE, sizeof(GOptionEntry));
    g_auto(Texts) texts = {0};
    int argc = 0;

    *question = (Question){question->usage, .selection = WIRE__SELECTION__INIT};
    question->selection.comm = question->selection.unit = question->selection.container = NULL;
    while (argv[argc] && !(g_str_equal(argv[argc], "--") && takes_command))
        argc++;
    question->command = argv[argc] ? argv + argc + 1 : NULL;
    g_set_prgname(name);
    g_option_context_set_summary(context, summary);
    for (; own && own->long_name; own++)
        g_array_append_vals(entries, own, 1);
    add_options(entries, asks, &texts, question);
    g_option_context_add_main_entries(context, (GOptionEntry *)entries->data, NULL);
    g_auto(GStrv) words = spelling_correct(argc, argv, (GOptionEntry *)entries->data);
    if (!g_option_context_parse_strv(context, &words, &error))
        return message_usage("%s (see %s --help)", error->message, name);
    question->arguments = g_strdupv(words + 1);
    if (words[1] && !question->usage)
        return message_usage("unexpected argument '%s' (%ssee %s --help)", words[1],
                             takes_command ? "a command goes after --, and a file after -i; " : "", name);
    if (!question->socket) {
        const char *path = getenv("PROFD_SOCKET");

        question->socket = g_strdup(path && *path ? path : DEFAULT_SOCKET_PATH);
    }

    int r = patience_check();
    if (r >= 0)
        r = read_when(&texts, question);
    if (r >= 0)
        r = read_kind(texts.kind, question);
    if (r >= 0)
        r = read_budget(texts.budget, question);
    if (r >= 0)
        r = read_whose(&texts, question);
    if (r >= 0)
        r = read_sieve(&texts, &question->sieve);
    return r < 0 || !takes_command ? r : check_agreement(question);
}

void question_set_detail(Question *question, Wire__Detail *detail) {
    detail->no_stacks &= !sieve_is_given(&question->sieve);
    question->detail = detail;
}

int64_t question_length_ns(const Question *question) {
    int64_t until_ns = question->until_ns ? question->until_ns : (int64_t)clock_read_ns(CLOCK_REALTIME);

    return question->duration_ns ? question->duration_ns
           : question->since_ns  ? MAX(until_ns - question->since_ns, 1)
                                 : DEFAULT_WINDOW_SECONDS * (int64_t)NS_PER_SECOND;
}

Wire__Query question_query(const Question *question) {
    Wire__Query query = WIRE__QUERY__INIT;

    query.selection = (Wire__Selection *)&question->selection;
    query.kind = (char *)(question->kind ? question->kind->name : "");
    query.since_ns = question->since_ns;
    query.until_ns = question->until_ns;
    query.detail = question->detail;
    return query;
}
