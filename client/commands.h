/* The commands. Each takes its arguments, its own name first, and its summary, and has printed any failure. */
#pragma once

int command_top(char **argv, const char *summary);
int command_record(char **argv, const char *summary);
int command_tree(char **argv, const char *summary);
int command_annotate(char **argv, const char *summary);
int command_diff(char **argv, const char *summary);
int command_compare(char **argv, const char *summary);
int command_diagnose(char **argv, const char *summary);
int command_ps(char **argv, const char *summary);
int command_status(char **argv, const char *summary);
int command_serve(char **argv, const char *summary);
int command_threads(char **argv, const char *summary);
int command_jvm(char **argv, const char *summary);

#define SERVE_SUMMARY "Serve flame graphs to a browser, and profiles to a fleet's collector"
