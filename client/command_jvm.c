#include "commands.h"
#include "heap_dump.h"
#include "histogram.h"
#include "jvm_view.h"
#include "link.h"
#include "message.h"
#include "output.h"
#include "timeline_view.h"

typedef struct {
    char *pid, *save, *baseline, *heap_dump, *limit;
    gboolean wants_histogram;
    Wire__JvmQuery query;
} Options;

static void options_clear(Options *options) {
    char *all[] = {options->pid, options->save, options->baseline, options->heap_dump, options->limit};

    for (size_t i = 0; i < G_N_ELEMENTS(all); i++)
        g_free(all[i]);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Options, options_clear)

static int check_options(Options *options, bool is_past) {
    options->wants_histogram |= options->save || options->baseline;
    if (!options->pid)
        return message_usage("which JVM? (give --pid; `profctl ps` lists them)");
    if (options->wants_histogram + options->query.with_compiled + (options->heap_dump != NULL) + is_past > 1)
        return message_usage("give only one of --compiled, --histogram, --heap-dump and a time");
    if (options->limit && !options->wants_histogram)
        return message_usage("--limit goes with --histogram");
    if (options->heap_dump && (g_str_equal(options->heap_dump, "-") || !*options->heap_dump ||
                               (g_file_test(options->heap_dump, G_FILE_TEST_EXISTS) &&
                                !g_file_test(options->heap_dump, G_FILE_TEST_IS_REGULAR))))
        return message_usage("--heap-dump needs the name of a regular file");
    int r = question_parse_number("--pid", options->pid, 1, INT_MAX, &options->query.pid);
    if (r >= 0 && (options->save || options->heap_dump))
        r = output_check(options->save ? options->save : options->heap_dump);
    return r;
}

static int ask(const Question *question, Wire__JvmQuery *query, Wire__Response **ret) {
    g_auto(Link) link = LINK_CLOSED;

    int r = link_open_any(&link, question, (pid_t)query->pid);
    return r < 0 ? r : link_ask(&link, REQUEST(JVM, jvm, query), WIRE__RESPONSE__BODY_JVM, ret);
}

static int attach(const Question *question, Options *options, Attachment *attachment) {
    g_autoptr(Wire__Response) response = NULL;
    pid_t pid = (pid_t)options->query.pid;

    int r = attach_open(attachment, pid);
    if (r >= 0)
        r = ask(question, &options->query, &response);
    if (r < 0)
        return r;
    if (*response->jvm->attach_obstacle)
        return message_fail(-EPERM, "cannot attach to process %d: %s", pid, response->jvm->attach_obstacle);
    message_print("pausing process %d for a full collection and a walk of its heap", pid);
    return 0;
}

static int show_histogram(const Question *question, Options *options) {
    g_auto(Attachment) attachment = ATTACHMENT_NONE;
    g_autoptr(json_t) baseline = NULL;
    g_autoptr(json_t) histogram = NULL;
    unsigned limit = DEFAULT_ROWS;

    int r = options->limit ? question_parse_number("--limit", options->limit, 0, INT_MAX, &limit) : 0;
    if (r >= 0 && options->baseline)
        r = histogram_load(options->baseline, &baseline);
    if (r >= 0)
        r = attach(question, options, &attachment);
    if (r >= 0)
        r = histogram_take(&attachment, &histogram);
    if (r < 0)
        return r;
    r = options->save ? histogram_save(histogram, options->save) : 0;
    if (baseline)
        histogram_compare(histogram, baseline);
    if (question->wants_json)
        sheet_print_json(histogram);
    else
        histogram_print(histogram, limit);
    return r;
}

static int dump_heap(const Question *question, Options *options) {
    g_auto(Attachment) attachment = ATTACHMENT_NONE;

    int r = attach(question, options, &attachment);
    if (r >= 0)
        r = heap_dump_write(&attachment, options->heap_dump);
    if (r >= 0)
        message_print("wrote %s", options->heap_dump);
    return r;
}

int command_jvm(char **argv, const char *summary) {
    g_auto(Options) options = {.query = WIRE__JVM_QUERY__INIT};
    const GOptionEntry entries[] = {
        TEXT_OPTION("pid", 'p', &options.pid, "The JVM's process", "PID"),
        {"compiled", 0, 0, G_OPTION_ARG_NONE, &options.query.with_compiled,
         "List the compiled methods, and what was inlined into each", NULL},
        {"histogram", 0, 0, G_OPTION_ARG_NONE, &options.wants_histogram,
         "Count live objects by class. This pauses the JVM", NULL},
        TEXT_OPTION("save", 0, &options.save, "Keep the histogram for a later --baseline", "FILE"),
        TEXT_OPTION("baseline", 0, &options.baseline, "Show what has grown since that histogram", "FILE"),
        TEXT_OPTION("limit", 'n', &options.limit, "Print this many of its rows, or all for 0 (30)", "N"),
        TEXT_OPTION("heap-dump", 0, &options.heap_dump, "Write the live objects as HPROF. This pauses the JVM", "FILE"),
        G_OPTION_ENTRY_NULL,
    };
    g_auto(Question) question = {0};
    g_autoptr(Wire__Response) response = NULL;

    int r = question_parse(argv, summary, ASKS_PAST | ASKS_JSON, entries, &question);
    if (r >= 0)
        r = check_options(&options, question.since_ns || question.until_ns);
    if (r < 0)
        return r;
    if (question.since_ns || question.until_ns)
        return timeline_show_jvm(&question, options.query.pid);
    if (options.wants_histogram || options.heap_dump)
        return options.heap_dump ? dump_heap(&question, &options) : show_histogram(&question, &options);
    r = ask(&question, &options.query, &response);
    if (r >= 0)
        jvm_view_print(response->jvm, options.query.with_compiled, question.wants_json);
    return r;
}
