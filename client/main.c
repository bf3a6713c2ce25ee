/* profctl: finds the command, and turns its result into an exit status. */
#include <locale.h>
#include <stdio.h>
#include <unistd.h>

#include "commands.h"
#include "companion.h"
#include "huge_heap.h"
#include "message.h"

/* The gateway is a program of its own, since to load its HTTP and TLS libraries would double every command's start. */
static int become_gateway(char **argv, const char *summary) {
    g_autofree char *path = companion_find("profd-gateway", "../libexec/profd");

    argv[0] = path;
    execv(path, argv);
    return message_fail(-errno, "cannot start the gateway, %s: %s (keep it beside profctl)", path, g_strerror(errno));
}

static const struct {
    const char *name;
    int (*run)(char **argv, const char *summary);
    const char *summary;
} COMMANDS[] = {
    {"top", command_top, "Show the hottest functions, threads or processes"},
    {"tree", command_tree, "Show who calls whom, or with --focus, one function's callers and callees"},
    {"annotate", command_annotate, "Show a function's source lines or instructions, each with its share"},
    {"diff", command_diff, "Show what rose and fell between two windows, processes or files"},
    {"compare", command_compare, "Run two commands in turn, and say whether and why one is faster"},
    {"diagnose", command_diagnose, "List what looks wrong, with the evidence and the next command"},
    {"record", command_record, "Write a profile to a file"},
    {"ps", command_ps, "List the processes that have samples, and how good those are"},
    {"threads", command_threads, "Show every thread of a process with its stack, its locks and any deadlock"},
    {"jvm", command_jvm, "Show a JVM's heap, collections, threads, classes and compiled code"},
    {"serve", become_gateway, SERVE_SUMMARY},
    {"status", command_status, "Show the daemon's health, its cost and all that it has lost"},
};

static void print_help(FILE *stream) {
    fputs("Usage: profctl COMMAND [OPTION...]\n\nAsks the profiler, profd, where the time goes.\n\n", stream);
    for (size_t i = 0; i < G_N_ELEMENTS(COMMANDS); i++)
        fprintf(stream, "  %-8s %s\n", COMMANDS[i].name, COMMANDS[i].summary);
    fputs("\n`profctl COMMAND --help` lists a command's options.\n", stream);
}

static int run(char **argv) {
    /* The socket is no one command's own, so people put it first. */
    int n_leading = g_str_equal(argv[0], "--socket") && argv[1] ? 2 : g_str_has_prefix(argv[0], "--socket=");
    char *name = argv[n_leading] ? argv[n_leading] : argv[0];

    if (!n_leading && g_str_equal(name, "help") && argv[1] && *argv[1] != '-') {
        name = argv[1];
        argv[1] = "--help";
    }
    if (g_str_equal(name, "--help") || g_str_equal(name, "-h") || g_str_equal(name, "help")) {
        print_help(stdout);
        return 0;
    }
    if (g_str_equal(name, "--version")) {
        puts("profctl " PROFD_VERSION);
        return 0;
    }
    for (size_t i = 0; i < G_N_ELEMENTS(COMMANDS); i++) {
        if (!g_str_equal(name, COMMANDS[i].name))
            continue;
        memmove(argv + 1, argv, n_leading * sizeof *argv);
        argv[0] = name;
        huge_heap_begin();
        return COMMANDS[i].run(argv, COMMANDS[i].summary);
    }
    return message_usage("there is no command '%s' (see profctl --help)", name);
}

int main(int argc, char **argv) {
    setlocale(LC_CTYPE, "");
    if (argc < 2) {
        print_help(stderr);
        return EXIT_USAGE;
    }
    int r = run(argv + 1);
    if (fflush(stdout) != 0 || ferror(stdout))
        r = message_fail(-EIO, "cannot write to standard output: %s", g_strerror(errno));
    return message_exit_status(r);
}
