#include "framing.h"

#include <sys/socket.h>
#include <sys/un.h>

#include "descriptor.h"

typedef union {
    struct cmsghdr header;
    char bytes[CMSG_SPACE(sizeof(int))];
} Control;

int framing_connect(const char *path) {
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    scoped_fd fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);

    if (g_strlcpy(address.sun_path, path, sizeof address.sun_path) >= sizeof address.sun_path)
        return -ENAMETOOLONG;
    if (fd < 0 || connect(fd, (struct sockaddr *)&address, sizeof address) < 0 || fcntl(fd, F_SETFL, 0) < 0)
        return -errno;
    return g_steal_fd(&fd);
}

int framing_send(int fd, const ProtobufCMessage *message, int passed_fd) {
    size_t size = protobuf_c_message_get_packed_size(message);
    uint32_t prefix = GUINT32_TO_BE(size);

    if (size > MAX_RESPONSE_BYTES)
        return -EMSGSIZE;
    g_autofree uint8_t *bytes = g_malloc(sizeof prefix + size);
    memcpy(bytes, &prefix, sizeof prefix);
    protobuf_c_message_pack(message, bytes + sizeof prefix);

    Control control = {.header = {CMSG_LEN(sizeof passed_fd), SOL_SOCKET, SCM_RIGHTS}};
    memcpy(CMSG_DATA(&control.header), &passed_fd, sizeof passed_fd);
    struct iovec rest = {bytes, sizeof prefix + size};
    struct msghdr header = {.msg_iov = &rest, .msg_iovlen = 1, .msg_control = &control};
    while (rest.iov_len) {
        header.msg_controllen = passed_fd >= 0 && rest.iov_base == bytes ? sizeof control : 0;
        ssize_t n_sent = TEMP_FAILURE_RETRY(sendmsg(fd, &header, MSG_NOSIGNAL));
        if (n_sent < 0)
            return -errno;
        rest = (struct iovec){(uint8_t *)rest.iov_base + n_sent, rest.iov_len - n_sent};
    }
    return 0;
}

static void keep_first_descriptor(struct msghdr *header, int *passed_fd) {
    const struct cmsghdr *control = CMSG_FIRSTHDR(header);

    if (!control || control->cmsg_level != SOL_SOCKET || control->cmsg_type != SCM_RIGHTS)
        return;
    for (size_t offset = 0; CMSG_LEN(offset + sizeof(int)) <= control->cmsg_len; offset += sizeof(int)) {
        int fd;

        memcpy(&fd, CMSG_DATA(control) + offset, sizeof fd);
        if (*passed_fd < 0)
            *passed_fd = fd;
        else
            close(fd);
    }
}

static int receive_all(int fd, void *buffer, size_t size, int *passed_fd) {
    struct iovec rest = {buffer, size};

    while (rest.iov_len) {
        Control control;
        struct msghdr header = {
            .msg_iov = &rest, .msg_iovlen = 1, .msg_control = &control, .msg_controllen = sizeof control};
        ssize_t n_read = TEMP_FAILURE_RETRY(recvmsg(fd, &header, MSG_CMSG_CLOEXEC));

        if (n_read < 0)
            return -errno;
        keep_first_descriptor(&header, passed_fd);
        if (n_read == 0)
            return rest.iov_len == size ? -ENOTCONN : -EBADMSG;
        rest = (struct iovec){(uint8_t *)rest.iov_base + n_read, rest.iov_len - n_read};
    }
    return 0;
}

int framing_receive(int fd, const ProtobufCMessageDescriptor *type, size_t max_bytes, void *ret_message,
                    int *ret_passed_fd) {
    scoped_fd passed_fd = -1;
    uint32_t prefix;

    int r = receive_all(fd, &prefix, sizeof prefix, &passed_fd);
    if (r < 0)
        return r;
    size_t size = GUINT32_FROM_BE(prefix);
    if (size > max_bytes)
        return -EMSGSIZE;
    g_autofree uint8_t *bytes = g_malloc(size);
    r = receive_all(fd, bytes, size, &passed_fd);
    if (r < 0)
        return r == -ENOTCONN ? -EBADMSG : r;
    ProtobufCMessage *message = protobuf_c_message_unpack(type, NULL, size, bytes);
    if (!message)
        return -EBADMSG;
    *(void **)ret_message = message;
    if (ret_passed_fd)
        *ret_passed_fd = g_steal_fd(&passed_fd);
    return 0;
}

void framing_free(void *message) {
    protobuf_c_message_free_unpacked(message, NULL);
}
