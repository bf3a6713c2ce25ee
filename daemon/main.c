/* profd: reads its options, builds its parts, and runs until it is told to stop. */
#include <stdio.h>
#include <systemd/sd-daemon.h>

#include "log.h"
#include "options.h"
#include "posture.h"
#include "server.h"

enum {
    EXIT_USAGE = 2,
};

typedef struct {
    const Options *options;
    Settings *settings;
    Service service;
    uint64_t heartbeat_us;
} Daemon;

static void configure_history(const Daemon *daemon) {
    const Settings *settings = daemon->settings;

    history_configure(daemon->service.history, settings->history,
                      (Limits){settings->history_age_seconds * NS_PER_SECOND, (uint64_t)settings->history_size_mb << 20,
                               (uint64_t)settings->history_min_free_mb << 20});
}

static int on_reload(sd_event_source *source, const struct signalfd_siginfo *signal, void *context) {
    g_auto(Settings) fresh = settings_default();
    Daemon *daemon = context;

    sd_notifyf(false, "RELOADING=1\nMONOTONIC_USEC=%" G_GINT64_FORMAT, g_get_monotonic_time());
    if (options_read_settings(daemon->options, &fresh) < 0) {
        log_warning("the settings stay as they were");
    } else {
        settings_assign(daemon->settings, &fresh);
        configure_history(daemon);
        if (pipeline_configure(daemon->service.pipeline) >= 0)
            log_info("reloaded the settings, and sampling at %u Hz", fresh.frequency_hz);
    }
    sd_notify(false, "READY=1");
    return 0;
}

/* It beats only while the rings are being drained. */
static int on_heartbeat(sd_event_source *source, uint64_t now_us, void *context) {
    Daemon *daemon = context;

    if (pipeline_state(daemon->service.pipeline).drained_ns + daemon->heartbeat_us * NS_PER_US + NS_PER_SECOND >
        clock_now_ns())
        sd_notify(false, "WATCHDOG=1");
    sd_event_source_set_time_relative(source, daemon->heartbeat_us);
    return sd_event_source_set_enabled(source, SD_EVENT_ONESHOT);
}

static int make_loop(Daemon *daemon, sd_event **loop) {
    uint64_t watchdog_us;

    int r = sd_event_new(loop);
    if (r >= 0)
        r = sd_event_add_signal(*loop, NULL, SIGTERM | SD_EVENT_SIGNAL_PROCMASK, NULL, NULL);
    if (r >= 0)
        r = sd_event_add_signal(*loop, NULL, SIGINT | SD_EVENT_SIGNAL_PROCMASK, NULL, NULL);
    if (r >= 0)
        r = sd_event_add_signal(*loop, NULL, SIGHUP | SD_EVENT_SIGNAL_PROCMASK, on_reload, daemon);
    if (r >= 0 && sd_watchdog_enabled(false, &watchdog_us) > 0) {
        daemon->heartbeat_us = watchdog_us / 4;
        r = sd_event_add_time_relative(*loop, NULL, CLOCK_MONOTONIC, 0, 0, on_heartbeat, daemon);
    }
    return r < 0 ? log_error(r, "cannot start the event loop: %s", g_strerror(-r)) : 0;
}

static int serve(Daemon *daemon, sd_event *loop) {
    const Options *options = daemon->options;
    Server *server = server_new(&daemon->service, loop);
    bool is_activated = sd_listen_fds(true) > 0;

    int r = options->connection_fd ? server_adopt(server, options->connection_fd)
            : is_activated         ? server_inherit(server, SD_LISTEN_FDS_START)
                                   : server_listen(server, options->socket);
    if (r >= 0) {
        configure_history(daemon);
        log_info("sampling at %u Hz, and listening at %s", daemon->settings->frequency_hz,
                 is_activated ? "the socket that it was given" : options->socket);
        sd_notify(false, "READY=1");
        r = sd_event_loop(loop);
        sd_notify(false, "STOPPING=1");
    }
    if (!server_free(server)) {
        log_warning("ending without an answer for a client, whose request has stalled");
        _exit(r < 0 ? EXIT_FAILURE : EXIT_SUCCESS);
    }
    return r;
}

static int run(const Options *options, Settings *settings, const Scope *scope) {
    __attribute__((cleanup(sd_event_unrefp))) sd_event *loop = NULL;
    Counters counters = {0};
    Daemon daemon = {options, settings, {.settings = settings, .counters = &counters, .started_ns = clock_now_ns()}};
    Service *service = &daemon.service;

    int r = make_loop(&daemon, &loop);
    if (r >= 0)
        r = pipeline_new(scope, settings, &counters, &service->pipeline);
    if (r < 0)
        return r;
    service->history = history_new(options->state_directory, pipeline_stores(service->pipeline), &counters);
    service->quota = quota_new(settings);
    r = serve(&daemon, loop);
    pipeline_sample_waits(service->pipeline);
    pipeline_flush(service->pipeline);
    history_free(service->history);
    quota_free(service->quota);
    if (!pipeline_free(service->pipeline))
        _exit(r < 0 ? EXIT_FAILURE : EXIT_SUCCESS);
    return r;
}

int main(int argc, char **argv) {
    g_auto(Options) options = {0};
    g_autoptr(Scope) scope = scope_new();
    g_auto(Settings) settings = settings_default();

    if (options_parse(&options, argc, argv) < 0)
        return EXIT_USAGE;
    if (options.wants_version)
        return puts("profd " PROFD_VERSION) < 0;
    if (options.connection_fd)
        log_set_level(LOG_WARNING);
    int r = options_read_settings(&options, &settings);
    if (r < 0 || options.wants_check)
        return r == -EDOM ? EXIT_USAGE : r < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
    posture_take();
    return options_fill_scope(&options, scope) < 0 || run(&options, &settings, scope) < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}
