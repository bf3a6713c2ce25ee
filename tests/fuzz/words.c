/* Times, durations, symbols and files of settings. */
#include "demangle_name.h"
#include "duration.h"
#include "fuzz.h"
#include "log.h"
#include "moment.h"
#include "settings.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    g_autofree char *text = g_strndup((const char *)bytes, size);
    g_autoptr(GDateTime) now = g_date_time_new_utc(2027, 1, 4, 12, 0, 0);
    g_auto(Settings) settings = settings_default();
    int64_t ns;

    log_set_level(LOG_CRIT);
    if (duration_parse(text, &ns))
        g_assert_cmpint(ns, >=, 0);
    moment_parse(text, now, &ns);
    g_free(demangle_name(text));
    if (!memchr(bytes, '=', size))
        return 0;
    scoped_fd fd = fuzz_make_file(bytes, size);
    g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", fd);
    settings_load(&settings, path, false);
    return 0;
}
