/* A request's parameters. They are profctl's options by the same names, and are read by the same code. */
#pragma once

#include "http.h"
#include "question.h"

typedef struct {
    Question question;
    bool is_whole; /* the profile is not to be made to fit */
    char *key;     /* the same for requests that select the same processes */
} Parameters;

/* It lets `own_names` pass. On failure it gives the reply for the client. Clear them even then. */
int parameters_read(const Request *request, const char *const *own_names, Parameters *parameters, Reply *ret_refusal);

void parameters_clear(Parameters *parameters);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Parameters, parameters_clear)
