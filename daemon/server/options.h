/* The daemon's command line. Each function logs what is wrong. */
#pragma once

#include "scope.h"
#include "settings.h"

typedef struct {
    char *config;
    char *socket;
    char *state_directory;
    char *frequency;
    char **cgroups;
    char **pids;
    char **settings;
    int connection_fd;
    gboolean wants_check;
    gboolean wants_version;
} Options;

void options_clear(Options *options);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Options, options_clear)

int options_parse(Options *options, int argc, char **argv);

int options_fill_scope(const Options *options, Scope *scope);

/* The file's, and over them those of the command line. Fails with -EDOM if one of the latter is wrong. */
int options_read_settings(const Options *options, Settings *settings);
