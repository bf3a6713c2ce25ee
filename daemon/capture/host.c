#include "host.h"

#include <linux/capability.h>
#include <sys/syscall.h>
#include <sys/utsname.h>

#include "descriptor.h"
#include "log.h"

#define VERSION(major, minor, patch) ((major)*1000000UL + (minor)*1000UL + (patch))

static unsigned long upstream_version(const char *release, const char *version) {
    /* Debian's release is an ABI number. The upstream version follows its name in the other string. */
    const char *debian = strstr(version, "Debian ");
    const char *text = debian ? debian + strlen("Debian ") : release;
    unsigned long parts[3] = {0};

    for (size_t i = 0; i < G_N_ELEMENTS(parts); i++) {
        char *end;

        parts[i] = strtoul(text, &end, 10);
        if (*end != '.')
            break;
        text = end + 1;
    }
    return VERSION(parts[0], parts[1], MIN(parts[2], 999));
}

bool host_kernel_can_lock_up(const char *release, const char *version) {
    unsigned long upstream = upstream_version(release, version);

    return (upstream >= VERSION(5, 19, 0) && upstream < VERSION(6, 1, 36)) ||
           (upstream >= VERSION(6, 2, 0) && upstream < VERSION(6, 3, 10));
}

bool host_return_probes_trip_seccomp(void) {
    struct utsname name;

    uname(&name);
    unsigned long upstream = upstream_version(name.release, name.version);
    return upstream >= VERSION(6, 11, 0) && upstream < VERSION(6, 14, 0);
}

static bool has_capability(int capability) {
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct data[_LINUX_CAPABILITY_U32S_3];

    return syscall(SYS_capget, &header, data) == 0 &&
           (data[CAP_TO_INDEX(capability)].effective & 1U << (capability % 32));
}

int host_check(void) {
    g_autofree char *lockdown = descriptor_load_text(AT_FDCWD, "/sys/kernel/security/lockdown");
    struct utsname name;

    uname(&name);
    if (!has_capability(CAP_SYS_ADMIN))
        return log_error(-EPERM, "cannot load the sampler: it needs root's privileges (run profd with sudo)");
    if (upstream_version(name.release, name.version) < VERSION(6, 1, 0))
        return log_error(-ENOTSUP, "cannot load the sampler: Linux %s is too old (it needs 6.1 or later)",
                         name.release);
    if (host_kernel_can_lock_up(name.release, name.version))
        return log_error(-ENOTSUP,
                         "will not load the sampler: Linux %s can lock up when an interrupt reads a process's memory "
                         "(upgrade to 6.1.36, 6.3.10 or later)",
                         name.release);
    if (access("/sys/kernel/btf/vmlinux", R_OK) < 0)
        return log_error(-ENOTSUP, "cannot load the sampler: this kernel has no BTF (it needs CONFIG_DEBUG_INFO_BTF)");
    if (lockdown && strstr(lockdown, "[confidentiality]"))
        return log_error(-EPERM, "cannot load the sampler: kernel lockdown is set to confidentiality, which forbids it "
                                 "(boot with lockdown=integrity)");

    /* Every process is read through /proc by the number that this namespace gives it. */
    g_autofree char *self = g_file_read_link("/proc/self", NULL);
    if (!self || strtol(self, NULL, 10) != getpid())
        return log_error(-ENOTSUP, "/proc belongs to another PID namespace (mount one for this namespace, as "
                                   "`unshare --mount-proc` does)");
    return 0;
}
