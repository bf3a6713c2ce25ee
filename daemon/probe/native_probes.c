#include "native_probes.h"

#include <bpf/bpf.h>

#include "allocator_functions.h"
#include "clock.h"
#include "host.h"
#include "jvm.h"
#include "proc_status.h"

enum {
    MAX_PROCESSES = 64, /* taking each one's probes off takes a second or so */
    MAX_OBSTACLES = 8,
};

/* What a file has to probe. */
typedef struct {
    File *file;
    Image image;
    GArray *plan; /* of AllocatorProbe */
} Allocator;

typedef struct {
    pid_t pid;
    uint64_t start_time_ns;
    pid_t tid; /* that its probes are bound to */
    bool is_jvm;
    bool is_counted;
    uint64_t tended_ns;
    GPtrArray *allocators; /* that are probed in it */
    GPtrArray *links;
} Subject;

struct NativeProbes {
    NativeOrder order;
    NativeOutcome outcome;
    GHashTable *allocators; /* by file */
    GHashTable *subjects;   /* by PID */
    GPtrArray *retired;     /* links: taking them off now would hold up the probes of the next process */
};

static void allocator_free(void *data) {
    Allocator *allocator = data;

    file_unref(allocator->file);
    g_array_unref(allocator->plan);
    g_free(allocator);
}

static void subject_free(void *data) {
    Subject *subject = data;

    g_ptr_array_unref(subject->allocators);
    g_ptr_array_unref(subject->links);
    g_free(subject);
}

NativeProbes *native_probes_new(NativeOrder order) {
    NativeProbes *probes = g_new(NativeProbes, 1);

    *probes = (NativeProbes){
        .order = order,
        .outcome.obstacles = g_ptr_array_new_with_free_func(g_free),
        .allocators = g_hash_table_new_full(NULL, NULL, NULL, allocator_free),
        .subjects = g_hash_table_new_full(NULL, NULL, NULL, subject_free),
        .retired = g_ptr_array_new(),
    };
    uprobes_programs(order.uprobes)->bss->n_unseen_exits[order.sampler] = 0;
    return probes;
}

static void detach_subject(void *pid, void *subject, void *probes) {
    uprobes_detach(((NativeProbes *)probes)->order.uprobes, ((Subject *)subject)->links);
}

void native_probes_detach(NativeProbes *probes) {
    g_hash_table_foreach(probes->subjects, detach_subject, probes);
    uprobes_detach(probes->order.uprobes, probes->retired);
}

void native_probes_free(NativeProbes *probes) {
    if (!probes)
        return;
    native_probes_detach(probes);
    uprobes_release(probes->order.uprobes, probes);
    g_hash_table_unref(probes->subjects);
    g_hash_table_unref(probes->allocators);
    g_ptr_array_unref(probes->retired);
    g_ptr_array_unref(probes->outcome.obstacles);
    g_free(probes);
}

const NativeOutcome *native_probes_outcome(const NativeProbes *probes) {
    return &probes->outcome;
}

/* Takes the text. */
static void add_obstacle(NativeProbes *probes, char *text) {
    GPtrArray *obstacles = probes->outcome.obstacles;

    if (obstacles->len < MAX_OBSTACLES && !g_ptr_array_find_with_equal_func(obstacles, text, g_str_equal, NULL))
        g_ptr_array_add(obstacles, text);
    else
        g_free(text);
}

static Allocator *find_allocator(NativeProbes *probes, Process *process, File *file) {
    Allocator *allocator = g_hash_table_lookup(probes->allocators, file);

    if (!allocator) {
        allocator = g_new(Allocator, 1);
        allocator->file = file_ref(file);
        image_read(file->fd, &allocator->image);
        allocator->plan = allocator_functions_plan(
            &(AllocatorFile){&allocator->image, process_access(process, file), file->path, file == process->program},
            probes->order.kind == KIND_LIVE);
        g_hash_table_insert(probes->allocators, file, allocator);
    }
    return allocator->plan->len ? allocator : NULL;
}

static int attach_probe(NativeProbes *probes, Subject *subject, const Allocator *allocator, AllocatorProbe probe) {
    const NativeOrder *order = &probes->order;
    union probe_cookie cookie = {.role = probe.role,
                                 .owner = order->sampler,
                                 .detail = uprobes_programs(order->uprobes)->bss->samplers[order->sampler].generation};

    return uprobes_attach(order->uprobes,
                          (ProbeRequest){allocator->file, &allocator->image, probe.address, subject->tid, cookie},
                          subject->links);
}

static bool takes_samples(AllocatorProbe probe) {
    return probe.role != ROLE_FREE && probe.role != ROLE_RETURN && probe.role != ROLE_EXIT;
}

static void attach_allocator(NativeProbes *probes, Subject *subject, const Allocator *allocator) {
    const AllocatorProbe *plan = (const AllocatorProbe *)allocator->plan->data;
    g_autofree void **links = g_new0(void *, allocator->plan->len);
    int r = 0;

    /* No block may be sampled before its address and its end can be seen. */
    for (int pass = 0; pass < 2; pass++)
        for (guint i = 0; i < allocator->plan->len && r >= 0; i++)
            if (takes_samples(plan[i]) == pass && (r = attach_probe(probes, subject, allocator, plan[i])) >= 0)
                links[i] = g_ptr_array_steal_index(subject->links, subject->links->len - 1);
    /* They come off in the plan's order. */
    for (guint i = 0; i < allocator->plan->len; i++)
        if (links[i])
            g_ptr_array_add(subject->links, links[i]);
    if (r < 0 && r != -ESRCH)
        add_obstacle(probes, g_strdup_printf("%s cannot be probed: %s", allocator->file->path, g_strerror(-r)));
}

static Subject *find_subject(NativeProbes *probes, const Identity *identity) {
    Subject *subject = g_hash_table_lookup(probes->subjects, GINT_TO_POINTER(identity->pid));

    if (subject && subject->start_time_ns == identity->start_time_ns)
        return subject;
    if (subject)
        g_ptr_array_extend(probes->retired, subject->links, NULL, NULL);
    subject = g_new(Subject, 1);
    *subject = (Subject){identity->pid,
                         identity->start_time_ns,
                         identity->tid,
                         .tended_ns = clock_now_ns(),
                         .allocators = g_ptr_array_new(),
                         .links = g_ptr_array_new()};
    g_hash_table_insert(probes->subjects, GINT_TO_POINTER(identity->pid), subject);
    return subject;
}

static bool may_probe(NativeProbes *probes, Subject *subject, const Process *process) {
    /* The launcher is known as what it is before it has loaded the JVM. */
    if (probes->order.spares_jvms && !subject->is_jvm &&
        (jvm_find_library(process) || mappings_find_file(process->mappings, "java"))) {
        subject->is_jvm = true;
        probes->outcome.n_jvms++;
        uprobes_detach(probes->order.uprobes, subject->links);
    }
    if (!subject->is_counted && probes->outcome.n_probed == MAX_PROCESSES) {
        add_obstacle(probes, g_strdup_printf("only the first %d processes were probed", MAX_PROCESSES));
        return false;
    }
    if (!uprobes_claim(probes->order.uprobes, subject->pid, probes)) {
        add_obstacle(probes, g_strdup_printf("another recording is probing process %d (try again when it has ended)",
                                             subject->pid));
        return false;
    }
    if (probes->order.kind == KIND_LIVE && host_return_probes_trip_seccomp() &&
        proc_status_read(subject->pid, "Seccomp") != 0) {
        add_obstacle(probes, g_strdup_printf(
                                 "process %d runs under seccomp, which on this kernel would kill it at a return probe "
                                 "(use --kind alloc, or Linux 6.14 or later)",
                                 subject->pid));
        return false;
    }
    return !subject->is_jvm;
}

static void update(NativeProbes *probes, Process *process, uint64_t since_ns) {
    Subject *subject = find_subject(probes, &process->identity);
    guint n_before = subject->links->len;

    if (!may_probe(probes, subject, process))
        return;
    /* The C library is loaded after any allocator that replaces its own, and so lies below it. */
    for (guint i = 0; i < process->mappings->len; i++) {
        File *file = g_array_index(process->mappings, Mapping, i).file;
        Allocator *allocator = file ? find_allocator(probes, process, file) : NULL;

        if (allocator && !g_ptr_array_find(subject->allocators, allocator, NULL)) {
            g_ptr_array_add(subject->allocators, allocator);
            attach_allocator(probes, subject, allocator);
        }
    }
    if (subject->links->len == n_before)
        return;
    probes->outcome.n_probed += !subject->is_counted;
    subject->is_counted = true;
    if (since_ns)
        probes->outcome.unprobed_ns += clock_now_ns() - since_ns;
}

void native_probes_update(NativeProbes *probes, pid_t pid, uint64_t since_ns) {
    Process *process = process_new(pid, probes->order.catalog, probes->order.counters);
    g_autoptr(Origin) origin = NULL;

    if (process_identify(process) && process_refresh(process) &&
        census_inspect(probes->order.census, pid, &origin) >= 0 && viewer_owns(&probes->order.viewer, origin->owner))
        update(probes, process, since_ns);
    process_free(process);
}

void native_probes_tend(NativeProbes *probes) {
    g_autoptr(GList) subjects = g_hash_table_get_values(probes->subjects);

    for (const GList *link = subjects; link; link = link->next) {
        Subject *subject = link->data;
        pid_t tid = subject->links->len ? identity_find_thread(subject->pid) : 0;
        uint64_t since_ns = subject->tended_ns;

        subject->tended_ns = clock_now_ns();
        if (tid == subject->tid)
            continue;
        g_ptr_array_extend(probes->retired, subject->links, NULL, NULL);
        g_ptr_array_set_size(subject->links, 0);
        g_ptr_array_set_size(subject->allocators, 0);
        subject->tid = tid > 0 ? tid : subject->tid;
        if (tid > 0 && identity_is_alive(subject->pid, subject->start_time_ns))
            native_probes_update(probes, subject->pid, since_ns);
    }
}

void native_probes_take_survivors(NativeProbes *probes, Table *times) {
    int fd = bpf_map__fd(uprobes_programs(probes->order.uprobes)->maps.live_blocks);
    g_autoptr(GArray) blocks = g_array_new(FALSE, FALSE, sizeof(struct live_block));
    struct live_block block;
    uint64_t time_ns;

    /* Another recording's deletions can send the walk back to the start. */
    for (int i = 0; i < 16 * MAX_LIVE_BLOCKS && bpf_map_get_next_key(fd, i ? &block : NULL, &block) == 0; i++)
        if (block.sampler == (uint32_t)probes->order.sampler)
            g_array_append_val(blocks, block);
    for (guint i = 0; i < blocks->len; i++)
        if (bpf_map_lookup_and_delete_elem(fd, &g_array_index(blocks, struct live_block, i), &time_ns) == 0)
            table_add(times, time_ns);

    uint64_t n_unseen = uprobes_programs(probes->order.uprobes)->bss->n_unseen_exits[probes->order.sampler];
    if (n_unseen)
        add_obstacle(probes,
                     g_strdup_printf("%" G_GUINT64_FORMAT " sampled calls of operator new are left out: they "
                                     "threw, or returned by code that cannot be probed safely (use --kind alloc)",
                                     n_unseen));
}
