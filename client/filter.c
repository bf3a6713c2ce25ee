#include "filter.h"

#include "message.h"

enum {
    MAX_COMM_LENGTH = 15 /* the kernel cuts a name here */
};

static bool has_pid(const Profile *profile, const Pprof__Label *label, const Wire__Selection *selection) {
    for (size_t i = 0; i < selection->n_pids; i++)
        if (label->number == selection->pids[i])
            return true;
    return false;
}

static bool has_tid(const Profile *profile, const Pprof__Label *label, const Wire__Selection *selection) {
    return label->number == selection->tid;
}

static bool has_comm(const Profile *profile, const Pprof__Label *label, const Wire__Selection *selection) {
    return strncmp(profile_text(profile, label->text), selection->comm, MAX_COMM_LENGTH) == 0;
}

int filter_by_selection(Profile *profile, const Wire__Selection *selection) {
    Pprof__Profile *message = profile->message;
    const struct {
        const char *key;
        bool is_given;
        bool (*matches)(const Profile *, const Pprof__Label *, const Wire__Selection *);
    } tests[] = {
        {"pid", selection->n_pids, has_pid}, {"tid", selection->tid, has_tid}, {"comm", *selection->comm, has_comm}};

    for (size_t t = 0; t < G_N_ELEMENTS(tests); t++) {
        bool has_label = !message->n_samples;
        size_t n_kept = 0;

        if (!tests[t].is_given)
            continue;
        for (size_t i = 0; i < message->n_samples; i++) {
            const Pprof__Label *label = profile_label(profile, message->samples[i], tests[t].key);

            has_label |= label != NULL;
            if (label && tests[t].matches(profile, label, selection))
                message->samples[n_kept++] = message->samples[i];
        }
        if (!has_label)
            return message_fail(-ENODATA, "that profile has no %s labels (leave out --%s)", tests[t].key, tests[t].key);
        message->n_samples = n_kept;
    }
    return 0;
}
