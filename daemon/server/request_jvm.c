#include "jvm_code.h"
#include "jvm_report.h"
#include "requests.h"
#include "selection.h"

static int answer(Exchange *exchange, const Wire__JvmQuery *request, Process *process) {
    g_auto(Arena) arena = {0};
    g_autoptr(Jvm) jvm = NULL;
    const char *lacking;

    /* Once it is identified, nothing can be read of any other program that it becomes. */
    bool is_identified = process_identify(process);
    g_autofree char *refusal = selection_check_owned(exchange, (pid_t)request->pid);
    if (refusal)
        return exchange_refuse(exchange, "%s", refusal);
    int r = is_identified && process_refresh(process) ? jvm_open(process, &jvm, &lacking) : -ENOENT;
    if (r == -EPROTO)
        return exchange_refuse(
            exchange, "the JVM of process %u has an unknown layout, with no %s (use JDK 8 to 25, or upgrade profd)",
            request->pid, lacking);
    if (r < 0)
        return exchange_refuse(exchange, "process %u %s", request->pid,
                               r == -EAGAIN ? "has a JVM that is not running yet"
                                            : "is no HotSpot JVM (`profctl ps` shows which are)");
    Wire__Jvm *report = jvm_report(jvm, &arena);
    if (request->with_compiled)
        jvm_report_compiled(jvm, report, &arena);
    if (request->compile_id)
        report->code = jvm_code_read(jvm, request->compile_id, &arena);
    return exchange_send(exchange, RESPONSE(JVM, jvm, report));
}

int request_jvm(Exchange *exchange, const Wire__JvmQuery *request) {
    /* One of its own, since the pipeline's belongs to a worker. */
    Process *process =
        process_new((pid_t)request->pid, pipeline_catalog(exchange->service->pipeline), exchange->service->counters);
    int r = answer(exchange, request, process);
    process_free(process);
    return r;
}
