#include "java_sites.h"

#include "deduce.h"
#include "instruction_x86_64.h"
#include "scopes.h"
#include "stub_names.h"
#include "tier.h"

enum {
    MAX_SITES = 3 << 14,
    MAX_PROLOGUE_INSTRUCTIONS = 64,
    MAX_EPILOGUE_INSTRUCTIONS = 7,
    MAX_STUB_INSTRUCTIONS = 600,
};

struct JavaSites {
    Jvm *jvm;
    CodeCache *cache;
    Methods *methods;
    StubNames *stub_names;
    GArray *interpreter_entries;
    Table sites;
    uint64_t missed_ns;
    GPtrArray *retired; /* frames that the present sample may have */
    Module *modules[N_JAVA_TIERS];
    Function *unknown_method;
    Frame *unknown_interpreted;
    Frame *marks[N_MARKS];
};

JavaSites *java_sites_new(Jvm *jvm, CodeCache *cache, Methods *methods) {
    JavaSites *sites = g_new(JavaSites, 1);

    *sites = (JavaSites){
        .jvm = jvm,
        .cache = cache,
        .methods = methods,
        .stub_names = stub_names_new(jvm, cache),
        .sites = TABLE_OF(JavaSite),
        .retired = g_ptr_array_new_with_free_func((GDestroyNotify)frame_unref),
        .unknown_method = function_new("[unknown Java method]", NULL, NULL, false),
    };
    for (int tier = 0; tier < N_JAVA_TIERS; tier++)
        sites->modules[tier] = module_new(TIERS[tier].module, NULL, false);
    sites->unknown_interpreted = frame_new(sites->modules[TIER_INTERPRETED], 0, &(Line){sites->unknown_method, 0}, 1);
    sites->marks[MARK_UNKNOWN_CODE] = frame_new_plain(sites->modules[TIER_STUB], "[unknown JIT code]", false);
    sites->marks[MARK_INTERPRETER] = frame_new_plain(sites->modules[TIER_INTERPRETED], "Interpreter", true);
    sites->marks[MARK_GAP] =
        frame_new_plain(sites->modules[TIER_STUB], "[gap: frames of a virtual thread, kept in the heap]", false);
    return sites;
}

static void clear_site(void *data) {
    JavaSite *site = data;

    frame_unref(site->frame);
    g_clear_pointer(&site->blob, g_rc_box_release);
}

void java_sites_free(JavaSites *sites) {
    if (!sites)
        return;
    table_clear(&sites->sites, clear_site);
    g_ptr_array_unref(sites->retired);
    stub_names_free(sites->stub_names);
    g_clear_pointer(&sites->interpreter_entries, g_array_unref);
    for (int tier = 0; tier < N_JAVA_TIERS; tier++)
        module_unref(sites->modules[tier]);
    for (int mark = 0; mark < N_MARKS; mark++)
        frame_unref(sites->marks[mark]);
    frame_unref(sites->unknown_interpreted);
    function_unref(sites->unknown_method);
    g_free(sites);
}

void java_sites_begin(JavaSites *sites) {
    if (sites->retired->len)
        g_ptr_array_set_size(sites->retired, 0);
    if (sites->sites.n_entries >= MAX_SITES) {
        table_clear(&sites->sites, clear_site);
        code_cache_forget(sites->cache);
    }
}

uint64_t java_sites_missed_ns(const JavaSites *sites) {
    return MAX(sites->missed_ns, methods_missed_ns(sites->methods));
}

void java_sites_note_miss(JavaSites *sites) {
    sites->missed_ns = sites->jvm->memory.since_ns;
}

Frame *java_sites_mark(const JavaSites *sites, JavaMark mark) {
    return sites->marks[mark];
}

Frame *java_sites_interpreted(JavaSites *sites, uint64_t address, uint64_t live_bytecode, uint64_t saved_bytecode) {
    Method *method = methods_find(sites->methods, address);

    if (!method)
        return sites->unknown_interpreted;
    uint64_t bci = (live_bytecode - method->code < method->code_bytes ? live_bytecode : saved_bytecode) - method->code;
    /* A native method has no bytecodes, and one that is being entered is at none yet. */
    if (bci >= method->code_bytes && method->code_bytes && saved_bytecode)
        return sites->unknown_interpreted;
    return method_frame(method, bci < method->code_bytes ? (int32_t)bci : 0, sites->modules[TIER_INTERPRETED]);
}

static size_t read_code(void *jvm, uint64_t address, void *buffer, size_t size) {
    /* Up to the end of the block that holds a whole instruction. */
    size = MIN(size, VM_BLOCK_BYTES - (address + MAX_INSTRUCTION_BYTES) % VM_BLOCK_BYTES + MAX_INSTRUCTION_BYTES);
    return vm_read(&((Jvm *)jvm)->memory, address, buffer, size).size;
}

static bool follows_call(Jvm *jvm, uint64_t pc) {
    uint8_t bytes[MAX_CALL_BYTES];

    return instruction_ends_in_call(bytes, vm_read(&jvm->memory, pc - sizeof bytes, bytes, sizeof bytes).size);
}

/* For an interrupted method whose frame is not whole. */
static Rule deduce_in_method(Jvm *jvm, const Blob *blob, uint64_t pc) {
    const Rule no_frame = {.kind = RULE_OFFSETS, .cfa_register = R_SP, .cfa_offset = sizeof pc};

    if (!blob->frame_bytes || pc <= blob->entry || pc >= blob->stubs)
        return no_frame;
    if (pc < blob->frame_complete)
        return deduce_rule_from_start(&(Code){read_code, jvm, blob->entry, MAX_PROLOGUE_INSTRUCTIONS}, pc);
    Rule rule = deduce_rule(&(Code){read_code, jvm, 0, MAX_EPILOGUE_INSTRUCTIONS}, pc, false);
    return rule.cfa_register == R_SP ? rule : (Rule){0};
}

static void examine_method(JavaSites *sites, uint64_t pc, bool is_return, JavaSite *site) {
    const Blob *blob = site->blob;
    Line lines[MAX_SCOPES];
    Scopes scopes;

    scopes_find(sites->jvm, blob, pc, is_return, &scopes);
    methods_catch_up(sites->methods);
    for (unsigned i = 0; i < scopes.depth; i++) {
        const JavaScope *scope = &scopes.all[scopes.depth - 1 - i];
        const Method *method = methods_find(sites->methods, scope->method);

        lines[i] = (Line){method ? method->function : sites->unknown_method,
                          method && scope->bci != UNKNOWN_BCI ? method_line(method, scope->bci) : 0};
        site->is_provisional |= !method;
    }
    Tier tier = blob->level == LEVEL_NATIVE ? TIER_STUB : blob->level == LEVEL_C2 ? TIER_C2 : TIER_C1;
    site->frame = frame_new(sites->modules[tier], (uint64_t)blob->id << 32 | (pc - blob->code), lines, scopes.depth);
    site->is_recorded = scopes.is_recorded;
    site->is_plausible = is_return && (scopes.is_recorded || follows_call(sites->jvm, pc));
    if (!is_return)
        site->rule = deduce_in_method(sites->jvm, blob, pc);
}

static void examine_stub(JavaSites *sites, uint64_t pc, bool is_return, JavaSite *site) {
    site->is_plausible = is_return && follows_call(sites->jvm, pc);
    const char *name = stub_names_find(sites->stub_names, site->blob, pc - site->is_plausible);

    site->frame = frame_new_plain(sites->modules[TIER_STUB], name, true);
    site->is_continuation = strcasestr(name, "cont") && (strcasestr(name, "return") || strcasestr(name, "thaw"));
    site->is_plausible |= site->is_continuation;
    if (!is_return || !site->blob->frame_bytes)
        site->rule = deduce_rule(&(Code){read_code, sites->jvm, 0, MAX_STUB_INSTRUCTIONS}, pc, false);
}

static void examine(JavaSites *sites, uint64_t pc, bool is_return, JavaSite *site) {
    const Blob *blob = site->blob;

    if (blob->kind == BLOB_INTERPRETER) {
        if (!sites->interpreter_entries)
            sites->interpreter_entries = interpreter_read_entries(sites->jvm);
        site->phase = interpreter_phase(sites->jvm, sites->interpreter_entries, pc);
        site->is_plausible = true;
    } else if (blob->kind == BLOB_METHOD) {
        examine_method(sites, pc, is_return, site);
    } else {
        examine_stub(sites, pc, is_return, site);
    }
}

/* A return address fits hardly any method but its own, so a recent look at that will do. */
static bool is_current(JavaSites *sites, const JavaSite *site, bool is_return) {
    const Blob *blob = site->blob;

    return (is_return && site->is_plausible && !blob->is_gone &&
            blob->checked_ns + BLOB_TRUST_NS > sites->jvm->memory.since_ns &&
            blob->checked_ns > methods_settled_ns(sites->methods) && !code_cache_is_churning(sites->cache)) ||
           code_cache_check(sites->cache, site->blob);
}

bool java_sites_find(JavaSites *sites, uint64_t pc, bool is_return, JavaSite *site) {
    uint64_t key = pc * 2 + is_return;
    JavaSite *cached = table_find(&sites->sites, key);

    if (!cached || cached->is_provisional || !is_current(sites, cached, is_return)) {
        Blob *blob = code_cache_contains(sites->cache, pc) ? code_cache_find(sites->cache, pc) : NULL;

        if (!blob)
            return false;
        *site = (JavaSite){.blob = g_rc_box_acquire(blob)};
        examine(sites, pc, is_return, site);
        site->was_other = cached && (cached->was_other || cached->blob != blob);
        cached = table_add(&sites->sites, key);
        g_ptr_array_add(sites->retired, g_steal_pointer(&cached->frame));
        clear_site(cached);
        *cached = *site;
    }
    *site = *cached;
    return (is_return && !site->was_other) || site->blob->trusted_ns <= sites->jvm->memory.since_ns;
}
