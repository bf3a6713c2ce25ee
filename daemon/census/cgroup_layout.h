/* What the path of a cgroup says, by the habits of systemd and of the container runtimes. Any thread may call. */
#pragma once

typedef struct CgroupLayout CgroupLayout;

typedef enum {
    LAYOUT_UNIT,      /* the outermost, as the journal has it */
    LAYOUT_CONTAINER, /* 64 hexadecimal digits */
    LAYOUT_MACHINE,   /* the name of one under systemd-nspawn */
    LAYOUT_POD,       /* the UID of a Kubernetes pod */
    LAYOUT_USER,      /* whose slice it is in */
    N_LAYOUT_PARTS,
} LayoutPart;

CgroupLayout *cgroup_layout_new(void);
void cgroup_layout_free(CgroupLayout *layout);

/* NULL if there is no path, or it says nothing of that. */
char *cgroup_layout_read(const CgroupLayout *layout, LayoutPart part, const char *path);
