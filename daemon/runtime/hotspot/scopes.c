#include "scopes.h"

#include "sorted.h"

enum {
    MAX_RECORDS_BYTES = 4 << 20,
    BYTECODE_GOTO = 0xa7,
    SCOPE_BYTES = 15, /* of the three numbers that it starts with */
};

typedef struct {
    const Layout *layout;
    void *buffer;
    Cursor bytes;
    size_t count;
} Records;

static void records_clear(Records *records) {
    g_free(records->buffer);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Records, records_clear)

static Records read_records(Jvm *jvm, const Blob *blob) {
    size_t size = blob->records.end - blob->records.start;
    Records records = {.layout = &jvm->layout};

    if (blob->level == LEVEL_NATIVE || size > MAX_RECORDS_BYTES)
        return records;
    records.buffer = g_malloc(size);
    records.bytes = vm_read(&jvm->memory, blob->records.start, records.buffer, size);
    records.count = records.bytes.size / jvm->layout.record_bytes;
    return records;
}

/* 0 outside the records. */
static int64_t member_of(const Records *records, size_t index, Field field) {
    field.offset += index * records->layout->record_bytes;
    return index < records->count ? field_get_signed(records->bytes, field) : 0;
}

static uint32_t scope_of(const Records *records, size_t index) {
    return member_of(records, index, records->layout->record_scope);
}

/* False for the records at either end, which have no scope, and for nonsense. */
static bool decode(Jvm *jvm, const Blob *blob, uint32_t offset, Scopes *scopes) {
    JavaScope *first = scopes->all + MAX_SCOPES;

    while (offset && first > scopes->all) {
        uint8_t buffer[SCOPE_BYTES];
        Cursor stream = vm_read(&jvm->memory, blob->scopes + offset, buffer, sizeof buffer);

        offset = stream.failed ? 0 : jvm_decode_number(jvm, &stream);
        uint64_t index = jvm_decode_number(jvm, &stream) - 1;
        (--first)->method = stream.failed ? 0 : vm_load_word(&jvm->memory, blob->metadata + index * sizeof(uint64_t));
        first->bci = (int32_t)(jvm_decode_number(jvm, &stream) - 1);
    }
    scopes->depth = scopes->all + MAX_SCOPES - first;
    memmove(scopes->all, first, scopes->depth * sizeof *first);
    return !offset && scopes->depth && scopes->all[0].method == blob->method;
}

/* Only calls and safepoints have an oop map. The flag cannot tell, since it may have changed. */
static bool has_further_records(Jvm *jvm, const Blob *blob, const Records *records) {
    size_t n_scoped = records->count;

    while (n_scoped && !scope_of(records, n_scoped - 1))
        n_scoped--;
    n_scoped -= n_scoped && !scope_of(records, 0);
    return n_scoped > (blob->oop_maps ? vm_load(&jvm->memory, blob->oop_maps, jvm->layout.n_oop_maps) : 0);
}

static void keep_agreed(Scopes *scopes, const Scopes *other) {
    unsigned depth = 0;

    while (depth < MIN(scopes->depth, other->depth) && scopes->all[depth].method == other->all[depth].method) {
        bool is_same_place = scopes->all[depth].bci == other->all[depth].bci;

        depth++;
        if (!is_same_place) {
            scopes->all[depth - 1].bci = UNKNOWN_BCI;
            break;
        }
    }
    scopes->depth = depth;
}

static const JavaScope *innermost(const Scopes *scopes) {
    return &scopes->all[scopes->depth - 1];
}

/* JDK 11 can label an instruction of one loop with the safepoint of another, whose `goto` computes nothing. */
static void mend_stray_record(Jvm *jvm, const Blob *blob, const Records *records, size_t index, Scopes *scopes) {
    uint64_t constants = vm_load(&jvm->memory, innermost(scopes)->method, jvm->layout.method_const);
    Scopes before, after;

    if (vm_load(&jvm->memory, constants + jvm->layout.const_bytes + innermost(scopes)->bci, (Field){0, 1}) !=
            BYTECODE_GOTO ||
        !decode(jvm, blob, scope_of(records, index - 1), &before) ||
        !decode(jvm, blob, scope_of(records, index + 1), &after) ||
        innermost(&before)->method == innermost(scopes)->method ||
        innermost(&after)->method == innermost(scopes)->method)
        return;
    keep_agreed(&before, &after);
    before.is_recorded = scopes->is_recorded;
    *scopes = before;
}

static void find(Jvm *jvm, const Blob *blob, const Records *records, int64_t offset, bool is_return, Scopes *scopes) {
    /* An interrupt comes after the instruction that took the time, and a record after those that it describes. */
    size_t next = SORTED_COUNT(records->count, i, member_of(records, i, jvm->layout.record_pc) < offset);
    Scopes before;

    bool is_known = decode(jvm, blob, scope_of(records, next), scopes);
    scopes->is_recorded = is_known && member_of(records, next, jvm->layout.record_pc) == offset;
    if (is_known && !(is_return && scopes->is_recorded) && !has_further_records(jvm, blob, records)) {
        is_known = decode(jvm, blob, scope_of(records, next - 1), &before);
        keep_agreed(scopes, &before);
    } else if (is_known && !is_return) {
        mend_stray_record(jvm, blob, records, next, scopes);
    }
    if (!is_known) {
        scopes->depth = 1;
        scopes->all[0] = (JavaScope){blob->method, UNKNOWN_BCI};
    }
}

void scopes_find(Jvm *jvm, const Blob *blob, uint64_t pc, bool is_return, Scopes *scopes) {
    g_auto(Records) records = read_records(jvm, blob);

    find(jvm, blob, &records, (int64_t)(pc - blob->code), is_return, scopes);
}

void scopes_visit_ranges(Jvm *jvm, const Blob *blob, void (*visit)(void *context, uint32_t end, const Scopes *scopes),
                         void *context) {
    g_auto(Records) records = read_records(jvm, blob);
    Scopes scopes;

    for (size_t i = 0; i < records.count; i++) {
        int64_t end = member_of(&records, i, jvm->layout.record_pc);
        find(jvm, blob, &records, end, false, &scopes);
        if (end > 0)
            visit(context, end, &scopes);
    }
}

void scopes_visit(Jvm *jvm, const Blob *blob, void (*visit)(void *context, const Scopes *scopes), void *context) {
    g_auto(Records) records = read_records(jvm, blob);
    Scopes scopes;

    for (size_t i = 0; i < records.count; i++)
        if (decode(jvm, blob, scope_of(&records, i), &scopes))
            visit(context, &scopes);
}
