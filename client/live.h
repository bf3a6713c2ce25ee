/* `top` on a terminal. */
#pragma once

#include "question.h"
#include "ranking.h"

/* Runs until the user quits. Fails silently with -ENOTTY if the terminal cannot show it. */
int live_run(const Question *question, Ranking ranking);
