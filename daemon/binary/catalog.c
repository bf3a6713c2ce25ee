#include "catalog.h"

#include <elf.h>
#include <sys/auxv.h>
#include <sys/mman.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "clock.h"
#include "descriptor.h"
#include "lock.h"

#define MAX_UNUSED_NS (300 * NS_PER_SECOND)

enum {
    MAX_UNUSED_BYTES = 24 << 20, /* room for a compiler between two files of a build */
    MAX_UNUSED = 1024,
    MAX_KEPT = 256,
};

/* Nobody unmounts these while the daemon runs. */
static const char *const LASTING[] = {"/", "/usr", HOST_ROOT "/", HOST_ROOT "/usr"};

typedef struct {
    uint64_t mount; /* 0 for the contents alone */
    uint64_t device, inode, size;
    struct timespec modified, changed;
} FileIdentity;

typedef struct {
    FileIdentity identity;
    Binary *binary;
    unsigned n_files;
    uint64_t unused_since_ns;
    size_t unused_bytes;
    GList unused_link;
} Content;

typedef struct {
    File file;
    FileIdentity identity;
    Content *content;
    Catalog *catalog;
    unsigned n_refs;
    bool is_wanted; /* since the last trim */
} OpenFile;

struct Catalog {
    GMutex lock;
    GHashTable *files;
    GHashTable *contents;
    GHashTable *kept; /* files by path, each with a reference */
    uint64_t lasting_mounts[G_N_ELEMENTS(LASTING)];
    GQueue unused;
    size_t unused_bytes;
    File *vdso;
    Counters *counters;
};

static guint hash_identity(const void *identity) {
    return XXH3_64bits(identity, sizeof(FileIdentity));
}

static gboolean same_identity(const void *a, const void *b) {
    return memcmp(a, b, sizeof(FileIdentity)) == 0;
}

static void content_free(void *data) {
    binary_free(((Content *)data)->binary);
    g_free(data);
}

static File *open_vdso(Catalog *catalog) {
    const Elf64_Ehdr *header = (const Elf64_Ehdr *)getauxval(AT_SYSINFO_EHDR);
    scoped_fd fd = memfd_create("vdso", MFD_CLOEXEC);

    if (!header || write(fd, header, header->e_shoff + (size_t)header->e_shnum * header->e_shentsize) < 0)
        return NULL;
    return catalog_open(catalog, fd, "[vdso]");
}

/* 0 if it is unknown. */
static uint64_t mount_of(int fd, const char *path) {
    struct statx status;

    return statx(fd, path, AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_MNT_ID, &status) < 0 ? 0 : status.stx_mnt_id + 1;
}

static FileIdentity identify(uint64_t mount, const struct stat *status) {
    return (FileIdentity){mount, status->st_dev, status->st_ino, status->st_size, status->st_mtim, status->st_ctim};
}

Catalog *catalog_new(Counters *counters) {
    Catalog *catalog = g_new0(Catalog, 1);

    g_mutex_init(&catalog->lock);
    catalog->files = g_hash_table_new(hash_identity, same_identity);
    catalog->contents = g_hash_table_new_full(hash_identity, same_identity, NULL, content_free);
    catalog->kept = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, (GDestroyNotify)file_unref);
    for (size_t i = 0; i < G_N_ELEMENTS(LASTING); i++)
        catalog->lasting_mounts[i] = mount_of(AT_FDCWD, LASTING[i]);
    catalog->counters = counters;
    catalog->vdso = open_vdso(catalog);
    return catalog;
}

void catalog_free(Catalog *catalog) {
    if (!catalog)
        return;
    file_unref(catalog->vdso);
    g_hash_table_unref(catalog->kept);
    g_hash_table_unref(catalog->files);
    g_hash_table_unref(catalog->contents);
    g_mutex_clear(&catalog->lock);
    g_free(catalog);
}

static void unlink_unused(Catalog *catalog, Content *content) {
    g_queue_unlink(&catalog->unused, &content->unused_link);
    catalog->unused_bytes -= content->unused_bytes;
}

static void trim_locked(Catalog *catalog, uint64_t now_ns) {
    for (Content *oldest; (oldest = g_queue_peek_head(&catalog->unused));) {
        if (catalog->unused_bytes <= MAX_UNUSED_BYTES && catalog->unused.length <= MAX_UNUSED &&
            oldest->unused_since_ns + MAX_UNUSED_NS > now_ns)
            return;
        unlink_unused(catalog, oldest);
        g_hash_table_remove(catalog->contents, &oldest->identity);
    }
}

static gboolean take_unwanted(void *path, void *entry, void *unwanted) {
    bool was_wanted = ((OpenFile *)entry)->is_wanted;

    ((OpenFile *)entry)->is_wanted = false;
    if (!was_wanted)
        g_ptr_array_add(unwanted, entry);
    return !was_wanted;
}

void catalog_trim(Catalog *catalog) {
    g_autoptr(GPtrArray) unwanted = g_ptr_array_new_with_free_func((GDestroyNotify)file_unref);
    LOCK_SCOPE(&catalog->lock);

    g_hash_table_foreach_steal(catalog->kept, take_unwanted, unwanted);
    trim_locked(catalog, clock_now_ns());
}

static void keep(Catalog *catalog, OpenFile *entry) {
    bool is_lasting = false;

    for (size_t i = 0; i < G_N_ELEMENTS(LASTING); i++)
        is_lasting |= entry->identity.mount == catalog->lasting_mounts[i];
    if (!is_lasting || g_hash_table_size(catalog->kept) >= MAX_KEPT ||
        g_hash_table_contains(catalog->kept, entry->file.path))
        return;
    entry->n_refs++;
    g_hash_table_insert(catalog->kept, (char *)entry->file.path, entry);
}

static OpenFile *find_kept(Catalog *catalog, const char *path, uint64_t device, uint64_t inode) {
    LOCK_SCOPE(&catalog->lock);
    OpenFile *entry = g_hash_table_lookup(catalog->kept, path);

    if (!entry || entry->identity.device != device || entry->identity.inode != inode)
        return NULL;
    entry->n_refs++;
    return entry;
}

File *catalog_recall(Catalog *catalog, const char *path, uint64_t device, uint64_t inode, uint64_t mapped_ns) {
    OpenFile *entry = find_kept(catalog, path, device, inode);
    struct stat status;

    if (!entry)
        return NULL;
    FileIdentity now =
        fstat(entry->file.fd, &status) < 0 ? (FileIdentity){0} : identify(entry->identity.mount, &status);
    if (!same_identity(&now, &entry->identity) || !descriptor_predates(&status, mapped_ns)) {
        file_unref(&entry->file);
        return NULL;
    }
    LOCK_SCOPE(&catalog->lock);
    entry->is_wanted = true;
    return &entry->file;
}

static Content *use_content(Catalog *catalog, FileIdentity identity, const struct stat *status, const char *path) {
    identity.mount = 0;
    Content *content = g_hash_table_lookup(catalog->contents, &identity);

    if (!content) {
        content = g_new(Content, 1);
        *content = (Content){identity, binary_new(path, status, catalog->counters), .unused_link.data = content};
        g_hash_table_insert(catalog->contents, &content->identity, content);
    } else if (!content->n_files) {
        unlink_unused(catalog, content);
    }
    content->n_files++;
    return content;
}

/* Takes `*fd` if it is needed. NULL if it is needed and negative. */
static File *find_or_add(Catalog *catalog, const FileIdentity *identity, const struct stat *status, int *fd,
                         const char *path) {
    LOCK_SCOPE(&catalog->lock);
    OpenFile *entry = g_hash_table_lookup(catalog->files, identity);

    if (!entry && *fd >= 0) {
        Content *content = use_content(catalog, *identity, status, path);

        entry = g_new(OpenFile, 1);
        *entry = (OpenFile){{g_steal_fd(fd), content->binary, g_strdup(path)}, *identity, content, catalog, 0};
        g_hash_table_insert(catalog->files, &entry->identity, entry);
    }
    if (!entry)
        return NULL;
    keep(catalog, entry);
    entry->n_refs++;
    return &entry->file;
}

File *catalog_open(Catalog *catalog, int path_fd, const char *path) {
    struct stat status;
    scoped_fd fd = -1;

    if (fstat(path_fd, &status) < 0)
        return NULL;
    FileIdentity identity = identify(mount_of(path_fd, ""), &status);
    if (!identity.mount)
        return NULL;
    File *file = find_or_add(catalog, &identity, &status, &fd, path);
    if (file)
        return file;
    fd = descriptor_open_regular(path_fd);
    return find_or_add(catalog, &identity, &status, &fd, path);
}

File *catalog_vdso(Catalog *catalog) {
    return file_ref(catalog->vdso);
}

File *file_ref(File *file) {
    OpenFile *entry = (OpenFile *)file;

    if (!entry)
        return NULL;
    LOCK_SCOPE(&entry->catalog->lock);
    entry->n_refs++;
    return file;
}

static bool release(OpenFile *entry) {
    Catalog *catalog = entry->catalog;
    Content *content = entry->content;
    LOCK_SCOPE(&catalog->lock);

    if (--entry->n_refs)
        return false;
    g_hash_table_remove(catalog->files, &entry->identity);
    if (--content->n_files == 0) {
        content->unused_since_ns = clock_now_ns();
        content->unused_bytes = binary_size_bytes(content->binary);
        catalog->unused_bytes += content->unused_bytes;
        g_queue_push_tail_link(&catalog->unused, &content->unused_link);
        trim_locked(catalog, content->unused_since_ns);
    }
    return true;
}

void file_unref(File *file) {
    if (!file || !release((OpenFile *)file))
        return;
    close(file->fd); /* outside the lock, since even this can wait on a file system */
    g_free((char *)file->path);
    g_free(file);
}
