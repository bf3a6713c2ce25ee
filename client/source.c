#include "source.h"

#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/signalfd.h>

#include "clock.h"
#include "descriptor.h"
#include "filter.h"
#include "message.h"
#include "native_lines.h"
#include "pprof_file.h"
#include "progress.h"

enum {
    COMMAND_FREQUENCY_HZ = 499, /* so that a command of a second or two shows something */
    DEFAULT_PROBING_SECONDS = 10,
    PROGRESS_INTERVAL_MS = 100,
    GRACE_SECONDS = 2, /* after a recording's end, in which the daemon's own clock ends it */
};

/* Lines come first, since the sieve also goes by inlined functions. */
static void refine(const Source *source) {
    if (source->question->wants_lines)
        native_lines_add(source->profile);
    sieve_apply(&source->question->sieve, source->profile);
}

static int receive_profile(Source *source) {
    Profile *profile;

    int r = link_receive_profile(&source->link, &profile);
    if (r < 0)
        return r;
    profile_free(source->profile);
    source->profile = profile;
    source->value_index = profile_default_type(profile);
    refine(source);
    return 0;
}

int source_query(Source *source, const Wire__Query *query) {
    link_send(&source->link, REQUEST(QUERY, query, (Wire__Query *)query), -1);
    return receive_profile(source);
}

/* Until the daemon answers, the command ends, a signal comes or the end is overdue. */
static int wait_for_end(Source *source, uint64_t duration_ns, int signal_fd) {
    struct pollfd events[] = {{source->link.fd, POLLIN, 0}, {source->child.pidfd, POLLIN, 0}, {signal_fd, POLLIN, 0}};
    bool has_bar = !source->child.pid;
    uint64_t start_ns = clock_now_ns();
    uint64_t overdue_ns = duration_ns ? start_ns + duration_ns + GRACE_SECONDS * NS_PER_SECOND : UINT64_MAX;
    struct signalfd_siginfo caught;
    int r = 0;

    while (!r && !events[1].revents && !events[2].revents && clock_now_ns() < overdue_ns) {
        if (poll(events, G_N_ELEMENTS(events), duration_ns ? PROGRESS_INTERVAL_MS : -1) > 0 && events[0].revents)
            r = link_poll(&source->link);
        else if (has_bar)
            progress_show(clock_now_ns() - start_ns, duration_ns);
    }
    source->child.wall_ns = clock_now_ns() - source->child.released_ns;
    if (has_bar)
        progress_hide();
    /* The terminal's signals have reached the command too. */
    source->was_interrupted = read(signal_fd, &caught, sizeof caught) > 0;
    if (source->was_interrupted && source->child.pid && caught.ssi_code != SI_KERNEL)
        kill(source->child.pid, (int)caught.ssi_signo);
    return r;
}

static uint64_t recording_ns(const Question *question) {
    return question->duration_ns || question->command ? (uint64_t)question->duration_ns
                                                      : DEFAULT_PROBING_SECONDS * NS_PER_SECOND;
}

int source_begin_recording(Source *source, int pidfd) {
    const Question *question = source->question;
    Wire__Recording recording = WIRE__RECORDING__INIT;
    g_autoptr(Wire__Response) started = NULL;
    Wire__Query query = question_query(question);

    recording.selection = query.selection;
    recording.kind = query.kind;
    recording.duration_ns = recording_ns(question);
    recording.detail = query.detail;
    recording.is_native = question->is_native;
    recording.budget_percent = question->budget_percent;
    recording.frequency_hz =
        question->frequency_hz || !question->command ? question->frequency_hz : COMMAND_FREQUENCY_HZ;
    link_send(&source->link, REQUEST(RECORDING, recording, &recording), pidfd);
    return link_receive(&source->link, WIRE__RESPONSE__BODY_STARTED, &started);
}

int source_end_recording(Source *source) {
    Wire__Empty nothing = WIRE__EMPTY__INIT;

    link_send(&source->link, REQUEST(STOP, stop, &nothing), -1);
    return receive_profile(source);
}

int source_record(Source *source) {
    sigset_t signals, before;
    int r = source_begin_recording(source, source->child.pidfd);

    if (r < 0)
        return r;
    sigemptyset(&signals);
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, SIGTERM);
    sigaddset(&signals, SIGHUP);
    sigprocmask(SIG_BLOCK, &signals, &before);
    scoped_fd signal_fd = signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK);
    r = source->child.pid ? child_release(&source->child) : 0;
    if (r >= 0)
        r = wait_for_end(source, recording_ns(source->question), signal_fd);
    sigprocmask(SIG_SETMASK, &before, NULL);
    return r < 0 ? r : source_end_recording(source);
}

static int read_file(Source *source, const Question *question) {
    int r = pprof_file_read(question->input, &source->profile);
    if (r < 0)
        return r;
    source->value_index = profile_default_type(source->profile);
    if (question->kind) {
        const Kind *kind = question->kind;

        source->value_index =
            profile_find_type(source->profile, kind->weight.type ? kind->weight.type : kind->count.type);
        if (source->value_index < 0)
            return message_fail(-ENODATA, "%s is no profile of the kind %s (leave out --kind)", question->input,
                                kind->name);
    }
    r = filter_by_selection(source->profile, &question->selection);
    if (r >= 0)
        refine(source);
    return r;
}

/* Only the daemon knows whether a process's waits are always sampled, or its allocations, as a JVM's are. */
static int look_back(Source *source, const Question *question) {
    Wire__Query query = question_query(question);
    bool may_record = question->kind &&
                      (question->kind->is_wait || (question->kind->id == KIND_ALLOC && question->selection.n_pids)) &&
                      !question->since_ns && !question->until_ns;

    int r = may_record ? link_open_any(&source->link, question, 0) : link_open(&source->link, question);
    if (r >= 0)
        r = source->link.private_pid ? -EINPROGRESS : source_query(source, &query);
    if (r != -EINPROGRESS)
        return r;
    return may_record ? source_record(source)
                      : message_fail(-ENODATA, "only a JVM's allocations have a past (leave out --since and --until)");
}

static int open_any(Source *source, const Question *question, bool spares_stdout) {
    if (question->input)
        return read_file(source, question);
    if (!question_is_recording(question))
        return look_back(source, question);
    int r = question->command ? child_fork(&source->child, question->command, spares_stdout) : 0;
    if (r >= 0)
        r = link_open_any(&source->link, question, source->child.pid);
    return r < 0 ? r : source_record(source);
}

int source_open(Source *source, const Question *question, bool spares_stdout) {
    *source = source_make(question);
    int r = open_any(source, question, spares_stdout);

    if (r >= 0 && !source->profile->message->n_samples)
        message_print("there are no samples: %s",
                      source->profile->n_sieved ? "--focus, --ignore and --hide leave none"
                      : question->input         ? "the file has none that match"
                      : question->kind && question->kind->id == KIND_LIVE
                          ? "every block that was sampled has been freed"
                      : question->kind && question->kind->id == KIND_LOCK ? "no thread was found waiting for a lock"
                      : question->kind && question->kind->id == KIND_ALLOC && !question->command
                          ? "no JVM that was asked for has allocated (for any other process, give --pid)"
                      : question->command ? "the command ended too soon (give it more work, or a higher --frequency)"
                                          : "nothing that was asked for has run yet (wait, or give --seconds N)");
    return r;
}

int source_close(Source *source, int result) {
    fflush(stdout);
    link_close(&source->link);
    g_clear_pointer(&source->profile, profile_free);
    int r = child_finish(&source->child);
    return result < 0 ? result : r;
}
