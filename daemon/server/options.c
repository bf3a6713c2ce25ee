#include "options.h"

#include "framing.h"
#include "log.h"

#define DEFAULT_CONFIG_PATH "/etc/profd.conf"
#define DEFAULT_STATE_DIRECTORY "/var/lib/profd"

void options_clear(Options *options) {
    g_free(options->config);
    g_free(options->socket);
    g_free(options->state_directory);
    g_free(options->frequency);
    g_strfreev(options->cgroups);
    g_strfreev(options->pids);
    g_strfreev(options->settings);
}

int options_parse(Options *options, int argc, char **argv) {
    const GOptionEntry entries[] = {
        {"config", 0, 0, G_OPTION_ARG_FILENAME, &options->config, "Read settings from here, not " DEFAULT_CONFIG_PATH,
         "FILE"},
        {"socket", 0, 0, G_OPTION_ARG_FILENAME, &options->socket, "Listen here, not at " DEFAULT_SOCKET_PATH, "PATH"},
        {"state-dir", 0, 0, G_OPTION_ARG_FILENAME, &options->state_directory,
         "Keep the history here, not in " DEFAULT_STATE_DIRECTORY, "DIR"},
        {"frequency", 0, 0, G_OPTION_ARG_FILENAME, &options->frequency, "Mean samples a second on each CPU (49)", "HZ"},
        {"cgroup", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &options->cgroups, "See only this cgroup and those below it",
         "DIR"},
        {"pid", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &options->pids, "See only this process and its descendants", "PID"},
        {"set", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &options->settings, "Override a setting of the file", "NAME=VALUE"},
        {"connection", 0, G_OPTION_FLAG_HIDDEN, G_OPTION_ARG_INT, &options->connection_fd, "", "FD"},
        {"check", 0, 0, G_OPTION_ARG_NONE, &options->wants_check, "Only check the settings", NULL},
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
    options->socket = options->socket ? options->socket : g_strdup(DEFAULT_SOCKET_PATH);
    options->state_directory = options->state_directory ? options->state_directory : g_strdup(DEFAULT_STATE_DIRECTORY);
    return 0;
}

int options_fill_scope(const Options *options, Scope *scope) {
    int r = 0;

    for (char **cgroup = options->cgroups; r >= 0 && cgroup && *cgroup; cgroup++)
        r = scope_add_cgroup(scope, *cgroup);
    for (char **pid = options->pids; r >= 0 && pid && *pid; pid++)
        r = scope_add_pid(scope, (pid_t)strtol(*pid, NULL, 10));
    return r;
}

int options_read_settings(const Options *options, Settings *settings) {
    int r = settings_load(settings, options->config ? options->config : DEFAULT_CONFIG_PATH, !options->config);
    if (r < 0)
        return r;
    if (options->frequency && settings_set(settings, "frequency", options->frequency, "--frequency") < 0)
        return -EDOM;
    for (char **line = options->settings; line && *line; line++) {
        g_autofree char *copy = g_strdup(*line);

        if (settings_parse(settings, copy, "--set") < 0)
            return -EDOM;
    }
    return 0;
}
