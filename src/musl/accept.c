// Android kills an app that makes the accept system call, since bionic only ever makes accept4.
// musl's accept4 also comes here, when it has no flags and after EINVAL.
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

int accept(int listener, struct sockaddr *restrict address, socklen_t *restrict size) {
    return (int)syscall(SYS_accept4, listener, address, size, 0);
}
