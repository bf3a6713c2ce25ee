#include <malloc.h>
#include <signal.h>
#include <sys/resource.h>

#include "commands.h"
#include "listener.h"
#include "message.h"
#include "pprof_file.h"
#include "routes.h"
#include "token.h"

static void options_clear(HttpOptions *options) {
    g_free(options->listen);
    g_free(options->certificate_path);
    g_free(options->key_path);
    g_free(options->client_ca_path);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(HttpOptions, options_clear)

static void prepare_process(sigset_t *endings) {
    struct rlimit files;

    getrlimit(RLIMIT_NOFILE, &files);
    files.rlim_cur = files.rlim_max;
    setrlimit(RLIMIT_NOFILE, &files);
    /* A heap for each thread would keep the largest profile that any of them has seen. */
    mallopt(M_ARENA_MAX, 1);
    signal(SIGPIPE, SIG_IGN);
    sigemptyset(endings);
    sigaddset(endings, SIGINT);
    sigaddset(endings, SIGTERM);
    sigprocmask(SIG_BLOCK, endings, NULL);
}

/* Not into the journal, which others may read. */
static void print_link(const Http *http, const char *token) {
    g_autofree char *escaped = g_uri_escape_string(token, NULL, FALSE);
    g_autofree char *signed_in = g_strconcat("://profd:", escaped, "@", NULL);
    g_autoptr(GString) link = g_string_new(http_url(http));

    g_string_replace(link, "0.0.0.0", "127.0.0.1", 1);
    g_string_replace(link, "[::]", "[::1]", 1);
    g_string_replace(link, "://", signed_in, 1);
    if (!g_log_writer_is_journald(STDERR_FILENO))
        message_print("the page is at %s/", link->str);
}

static int serve(Provider provider, const HttpOptions *options, const char *token_path) {
    Routes routes = {.upstream.socket = provider.socket, .provider = provider};
    g_autofree char *token = NULL;
    Http *http = NULL;
    sigset_t endings;

    int r = token_load(token_path, &token);
    if (r < 0)
        return r;
    prepare_process(&endings);
    routes.scrapes = scrapes_new(&routes.upstream);
    r = http_start(options, (HttpHandler){routes_answer, &routes, token}, &http);
    if (r >= 0) {
        message_print("serving at %s, with the token in %s", http_url(http), token_path);
        print_link(http, token);
        sigwait(&endings, &(int){0});
    }
    http_stop(http);
    scrapes_free(routes.scrapes);
    memo_clear(&routes.memo);
    return r;
}

int command_serve(char **argv, const char *summary) {
    g_auto(HttpOptions) options = {0};
    g_autofree char *token_path = NULL, *input = NULL;
    g_autoptr(Profile) saved = NULL;
    const GOptionEntry entries[] = {
        TEXT_OPTION("input", 'i', &input, "Show this pprof file, with no daemon", "FILE"),
        TEXT_OPTION("listen", 0, &options.listen, "Listen here, not at " DEFAULT_LISTEN, "HOST:PORT"),
        TEXT_OPTION("token-file", 0, &token_path, "The token, which is made if need be (~/.local/state/profd/token)",
                    "FILE"),
        TEXT_OPTION("tls-cert", 0, &options.certificate_path, "Serve HTTPS with this certificate, in PEM format",
                    "FILE"),
        TEXT_OPTION("tls-key", 0, &options.key_path, "Its key", "FILE"),
        TEXT_OPTION("tls-client-ca", 0, &options.client_ca_path,
                    "Also require a client certificate from this authority", "FILE"),
        {"insecure", 0, 0, G_OPTION_ARG_NONE, &options.is_insecure, "Allow an address beyond loopback without TLS",
         NULL},
        G_OPTION_ENTRY_NULL,
    };
    g_auto(Question) question = {0};

    int r = question_parse(argv, summary, 0, entries, &question);
    if (r >= 0)
        r = http_check_options(&options);
    if (r >= 0 && input)
        r = pprof_file_read(input, &saved);
    if (r < 0)
        return r;
    options.listen = options.listen ? options.listen : g_strdup(DEFAULT_LISTEN);
    token_path = token_path ? token_path : g_build_filename(g_get_user_state_dir(), "profd/token", NULL);
    return serve((Provider){question.socket, saved, input ? input : g_get_host_name()}, &options, token_path);
}
