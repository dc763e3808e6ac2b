#include "base/channel.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/machine.h"

#ifndef SOCK_CLOEXEC /* macOS */
#define SOCK_CLOEXEC 0
#endif

typedef struct {
    uint32_t tag, size;
} header;

/* ---- Ends ------------------------------------------------------------------------------------ */

int descriptor_set_apart(int fd)
{
    if (fd < 0) return fd;
    if (fd > STDERR_FILENO && fcntl(fd, F_SETFD, FD_CLOEXEC) == 0) return fd;
    const int moved = fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    close(fd);
    return moved;
}

utter_status channel_pair(channel *near, channel *far)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) == 0) {
        *near = descriptor_set_apart(ends[0]);
        *far = descriptor_set_apart(ends[1]);
        if (*near > 0 && *far > 0) return UTTER_OK;
        if (*near > 0) close(*near);
        if (*far > 0) close(*far);
    }
    *near = *far = 0;
    return fail(UTTER_ENOMEM, "cannot make a local socket (%s); raise the limit on open files",
                strerror(errno));
}

void channel_close(channel *c)
{
    if (!*c) return;
    shutdown(*c, SHUT_RDWR);
    close(*c);
    *c = 0;
}

/* ---- Messages -------------------------------------------------------------------------------- */

static bool send_bytes(channel c, const char *bytes, size_t size)
{
    while (size) {
        const ssize_t sent = send(c, bytes, size, MSG_NOSIGNAL);
        if (sent < 0 && errno != EINTR) return false;
        if (sent > 0) bytes += sent, size -= (size_t)sent;
    }
    return true;
}

channel_result channel_send(channel c, uint32_t tag, byte_string body)
{
    /* A short message goes in one call, so that it wakes its reader once. */
    struct {
        header head;
        char start[4096];
    } first;
    const size_t size = MIN(body.size, sizeof first.start);
    first.head = (header){ tag, (uint32_t)body.size };
    memcpy(first.start, body.data, size);
    return send_bytes(c, (const char *)&first, sizeof first.head + size) &&
                   send_bytes(c, body.data + size, body.size - size)
               ? CHANNEL_OK
               : CHANNEL_BROKEN;
}

static int64_t now_ms(void)
{
    return (int64_t)(1000 * seconds_now());
}

bool channel_wait(channel c, int most_ms)
{
    const int64_t deadline = now_ms() + most_ms;
    for (;;) { /* The host's signals interrupt poll(). */
        const int64_t left = deadline - now_ms();
        const int ready = poll(&(struct pollfd){ .fd = c, .events = POLLIN }, 1,
                               most_ms == WAIT_FOR_EVER ? -1 : (int)MAX(left, 0));
        if (ready >= 0) return ready;
    }
}

static channel_result receive_bytes(channel c, int most_ms, char *bytes, size_t size)
{
    while (size) {
        if (!channel_wait(c, most_ms)) return CHANNEL_SILENT;
        const ssize_t count = recv(c, bytes, size, 0);
        if (count == 0 || (count < 0 && errno != EINTR)) return CHANNEL_BROKEN;
        if (count > 0) bytes += count, size -= (size_t)count;
    }
    return CHANNEL_OK;
}

channel_result channel_receive(channel c, int most_ms, uint32_t *tag, buffer *body)
{
    header head;
    buffer_set_size(body, 0);
    const channel_result result = receive_bytes(c, most_ms, (char *)&head, sizeof head);
    if (result != CHANNEL_OK) return result;
    if (head.size > MOST_MESSAGE_BYTES) return CHANNEL_BROKEN;
    if (buffer_reserve(body, head.size) != UTTER_OK) return CHANNEL_SPENT;
    buffer_set_size(body, head.size);
    *tag = head.tag;
    return receive_bytes(c, most_ms, body->data, head.size);
}

#define REFUSAL_TAG UINT32_MAX

channel_result channel_ask(channel c, uint32_t tag, byte_string body, int most_ms, uint32_t *answer,
                           buffer *reply)
{
    const channel_result sent = channel_send(c, tag, body);
    const channel_result result =
        channel_receive(c, sent == CHANNEL_OK ? most_ms : 0, answer, reply);
    if (result != CHANNEL_OK || *answer != REFUSAL_TAG) return sent == CHANNEL_OK ? result : sent;
    error_set("cannot start a process (%s); raise the limits on memory, processes and open files",
              buffer_text(reply));
    return CHANNEL_REFUSED;
}

void channel_refuse(channel c, int error)
{
    const char *cause = strerror(error);
    channel_send(c, REFUSAL_TAG, (byte_string){ cause, strlen(cause) });
    close(c);
}

/* ---- Handing one over ------------------------------------------------------------------------ */

/* One byte, with a descriptor beside it. */
typedef struct {
    struct msghdr message;
    struct iovec data;
    char byte;
    _Alignas(struct cmsghdr) char control[64];
} parcel;

static struct cmsghdr *parcel_start(parcel *p)
{
    *p = (parcel){ .message = { .msg_iov = &p->data,
                                .msg_iovlen = 1,
                                .msg_control = p->control,
                                .msg_controllen = CMSG_SPACE(sizeof(channel)) },
                   .data = { &p->byte, 1 } };
    return (struct cmsghdr *)p->control;
}

channel_result channel_dial(channel listener, channel *out)
{
    channel far;
    if (channel_pair(out, &far) != UTTER_OK) return CHANNEL_SPENT;
    parcel p;
    struct cmsghdr *rights = parcel_start(&p);
    rights->cmsg_len = CMSG_LEN(sizeof far);
    rights->cmsg_level = SOL_SOCKET;
    rights->cmsg_type = SCM_RIGHTS;
    memcpy(CMSG_DATA(rights), &far, sizeof far);
    const bool sent = sendmsg(listener, &p.message, MSG_NOSIGNAL | MSG_DONTWAIT) == 1;
    close(far);
    if (!sent) channel_close(out);
    return sent ? CHANNEL_OK : CHANNEL_BROKEN;
}

channel channel_accept(channel listener)
{
    parcel p;
    const struct cmsghdr *rights = parcel_start(&p);
    channel accepted = 0;
    if (recvmsg(listener, &p.message, 0) == 1 && rights->cmsg_type == SCM_RIGHTS)
        memcpy(&accepted, CMSG_DATA(rights), sizeof accepted);
    return accepted;
}
