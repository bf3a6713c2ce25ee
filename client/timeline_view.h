/* The timeline, for people or as JSON. */
#pragma once

#include "question.h"

int timeline_show_processes(const Question *question);
int timeline_show_jvm(const Question *question, uint32_t pid);
