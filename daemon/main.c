/* profd: reads its options, builds its parts, and runs until it is told to stop. */
#include <malloc.h>
#include <stdio.h>
#include <sys/resource.h>

#include "clock.h"
#include "log.h"
#include "server.h"

#define DEFAULT_CONFIG_PATH "/etc/profd.conf"

enum {
    EXIT_USAGE = 2,
    NICENESS = -10, /* a new process's files must be opened before it ends, however busy the machine is */
};

typedef struct {
    char *config;
    char *socket;
    char *state_directory;
    char *frequency;
    char **cgroups;
    char **pids;
    char **settings;
    int connection_fd;
    gboolean wants_version;
} Options;

static void options_clear(Options *options) {
    g_free(options->config);
    g_free(options->socket);
    g_free(options->state_directory);
    g_free(options->frequency);
    g_strfreev(options->cgroups);
    g_strfreev(options->pids);
    g_strfreev(options->settings);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Options, options_clear)

static int parse_options(int argc, char **argv, Options *options) {
    const GOptionEntry entries[] = {
        {"config", 0, 0, G_OPTION_ARG_FILENAME, &options->config, "Read settings from here, not " DEFAULT_CONFIG_PATH,
         "FILE"},
        {"socket", 0, 0, G_OPTION_ARG_FILENAME, &options->socket, "Listen here, not at " DEFAULT_SOCKET_PATH, "PATH"},
        {"state-dir", 0, 0, G_OPTION_ARG_FILENAME, &options->state_directory,
         "Reserved for history; nothing is written there", "DIR"},
        {"frequency", 0, 0, G_OPTION_ARG_FILENAME, &options->frequency, "Mean samples a second on each CPU (49)", "HZ"},
        {"cgroup", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &options->cgroups, "See only this cgroup and those below it",
         "DIR"},
        {"pid", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &options->pids, "See only this process and its descendants", "PID"},
        {"set", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &options->settings, "Override a setting of the file", "NAME=VALUE"},
        {"connection", 0, G_OPTION_FLAG_HIDDEN, G_OPTION_ARG_INT, &options->connection_fd, "", "FD"},
        {"version", 0, 0, G_OPTION_ARG_NONE, &options->wants_version, "Show the version", NULL},
        G_OPTION_ENTRY_NULL,
    };
    g_autoptr(GOptionContext) context = g_option_context_new(NULL);
    g_autoptr(GError) error = NULL;

    g_option_context_set_summary(context, "Profiles the whole machine, all the time. Ask it with profctl.");
    g_option_context_add_main_entries(context, entries, NULL);
    if (!g_option_context_parse(context, &argc, &argv, &error))
        return log_error(-EINVAL, "%s (see profd --help)", error->message);
    if (argc > 1)
        return log_error(-EINVAL, "unexpected argument '%s' (see profd --help)", argv[1]);
    for (char **pid = options->pids; pid && *pid; pid++)
        if (!g_ascii_string_to_unsigned(g_strstrip(*pid), 10, 1, INT_MAX, NULL, NULL))
            return log_error(-EINVAL, "--pid must be the number of a process, not '%s'", *pid);
    return 0;
}

static int fill_scope(Scope *scope, const Options *options) {
    int r = 0;

    for (char **cgroup = options->cgroups; r >= 0 && cgroup && *cgroup; cgroup++)
        r = scope_add_cgroup(scope, *cgroup);
    for (char **pid = options->pids; r >= 0 && pid && *pid; pid++)
        r = scope_add_pid(scope, (pid_t)strtol(*pid, NULL, 10));
    return r;
}

static void prepare_process(void) {
    struct rlimit files;

    getrlimit(RLIMIT_NOFILE, &files);
    files.rlim_cur = files.rlim_max;
    setrlimit(RLIMIT_NOFILE, &files);
    setpriority(PRIO_PROCESS, 0, NICENESS);
    signal(SIGPIPE, SIG_IGN);
    /* One heap, which keeps a batch's worth of memory instead of faulting it in again for each. */
    mallopt(M_ARENA_MAX, 1);
    mallopt(M_MMAP_THRESHOLD, 512 << 10);
    mallopt(M_TRIM_THRESHOLD, 4 << 20);
}

static int run(const Options *options, const Settings *settings, const Scope *scope) {
    __attribute__((cleanup(sd_event_unrefp))) sd_event *loop = NULL;
    const char *path = options->socket ? options->socket : DEFAULT_SOCKET_PATH;
    Counters counters = {0};
    Service service = {.settings = settings, .counters = &counters, .started_ns = clock_now_ns()};

    int r = sd_event_new(&loop);
    if (r >= 0)
        r = sd_event_add_signal(loop, NULL, SIGTERM | SD_EVENT_SIGNAL_PROCMASK, NULL, NULL);
    if (r >= 0)
        r = sd_event_add_signal(loop, NULL, SIGINT | SD_EVENT_SIGNAL_PROCMASK, NULL, NULL);
    if (r < 0)
        return log_error(r, "cannot start the event loop: %s", g_strerror(-r));
    r = pipeline_new(scope, settings, &counters, &service.pipeline);
    if (r < 0)
        return r;

    Server *server = server_new(&service, loop);
    r = options->connection_fd ? server_adopt(server, options->connection_fd) : server_listen(server, path);
    if (r >= 0) {
        log_info("sampling at %u Hz, and listening at %s", settings->frequency_hz, path);
        r = sd_event_loop(loop);
    }
    server_free(server);
    if (!pipeline_free(service.pipeline))
        _exit(r < 0 ? EXIT_FAILURE : EXIT_SUCCESS);
    return r;
}

int main(int argc, char **argv) {
    g_auto(Options) options = {0};
    g_autoptr(Scope) scope = scope_new();
    Settings settings = settings_default();

    if (parse_options(argc, argv, &options) < 0)
        return EXIT_USAGE;
    if (options.wants_version)
        return puts("profd " PROFD_VERSION) < 0;
    if (options.connection_fd)
        log_set_level(LOG_WARNING);
    if (settings_load(&settings, options.config ? options.config : DEFAULT_CONFIG_PATH, !options.config) < 0)
        return EXIT_FAILURE;
    if (options.frequency && settings_set(&settings, "frequency", g_strstrip(options.frequency), "--frequency") < 0)
        return EXIT_USAGE;
    for (char **line = options.settings; line && *line; line++)
        if (settings_parse(&settings, *line, "--set") < 0)
            return EXIT_USAGE;
    prepare_process();
    return fill_scope(scope, &options) < 0 || run(&options, &settings, scope) < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}
