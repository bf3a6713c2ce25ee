#include "inspector.h"

#include <signal.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "companion.h"
#include "descriptor.h"
#include "message.h"

enum {
    MAX_PIDS = 4,
    MAX_ANSWER_BYTES = 256 << 20,
};

json_t *inspector_ask(json_t *question, const char *subject) {
    g_autofree char *program = companion_find("profd-inspect", "../libexec/profd");
    g_autofree char *text = json_dumps(question, JSON_COMPACT);
    scoped_fd input_fd = memfd_create("question", MFD_CLOEXEC);
    scoped_fd output_fd = -1;
    g_autoptr(GError) error = NULL;
    pid_t pid;

    json_decref(question);
    if (pwrite(input_fd, text, strlen(text), 0) < 0 ||
        !g_spawn_async_with_pipes_and_fds(NULL, (const char *[]){program, NULL}, (const char *[]){NULL},
                                          G_SPAWN_DO_NOT_REAP_CHILD | G_SPAWN_STDERR_TO_DEV_NULL, NULL, NULL, input_fd,
                                          -1, -1, NULL, NULL, 0, &pid, NULL, &output_fd, NULL, &error)) {
        message_print("cannot read %s: %s", subject, error ? error->message : g_strerror(errno));
        return NULL;
    }
    g_autoptr(GString) output = NULL;
    int r = descriptor_read_rest(output_fd, MAX_ANSWER_BYTES, &output);
    if (r < 0)
        kill(pid, SIGKILL);
    waitpid(pid, NULL, 0);
    if (r == -EFBIG) {
        message_print("cannot read %s: the result is larger than the limit of %d MB", subject, MAX_ANSWER_BYTES >> 20);
        return NULL;
    }
    g_autoptr(json_t) answer = r < 0 ? NULL : json_loads(output->str, 0, NULL);
    if (answer && !json_object_get(answer, "fault"))
        return g_steal_pointer(&answer);
    message_print("cannot read %s: %s", subject,
                  answer ? sheet_string(answer, "fault")
                         : "its debug information is damaged, or takes over 4 GB or a minute");
    return NULL;
}

json_t *inspector_about_file(const Profile *profile, const Pprof__Mapping *mapping, json_t *pids) {
    return json_pack("{ss ss sO* s[]}", "path", profile_text(profile, mapping->file), "id",
                     profile_text(profile, mapping->build_id), "pids", pids, "offsets");
}

static void add_pid(json_t *pids, json_int_t pid) {
    for (size_t i = 0; i < json_array_size(pids); i++)
        if (json_integer_value(json_array_get(pids, i)) == pid)
            return;
    if (json_array_size(pids) < MAX_PIDS)
        json_array_append_new(pids, json_integer(pid));
}

json_t *inspector_list_pids(const Profile *profile) {
    const Pprof__Profile *message = profile->message;
    g_autofree int64_t *last_pids = g_new0(int64_t, message->n_mappings + 1);
    json_t *by_mapping = json_array();

    for (size_t i = 0; i <= message->n_mappings; i++)
        json_array_append_new(by_mapping, json_array());
    for (size_t i = 0; i < message->n_samples; i++) {
        int64_t pid = profile_label_number(profile, message->samples[i], "pid");
        for (size_t depth = 0; pid && depth < message->samples[i]->n_locations; depth++) {
            uint64_t mapping = message->locations[message->samples[i]->locations[depth] - 1]->mapping;
            if (last_pids[mapping] != pid)
                add_pid(json_array_get(by_mapping, mapping), last_pids[mapping] = pid);
        }
    }
    return by_mapping;
}
