// A service that answers a hundred requests a second, each with 10,000 bytes. It prints `ready`, and runs until killed.
//   shop           caches every response for good: 1 MB/s
//   shop bounded   keeps the last 500
//   shop workers   fills the cache and 16 MiB of shared memory, and forks three workers. The last goes on caching, and
//                  prints its pid
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <chrono>
#include <csignal>
#include <cstdio>
#include <cstring>
#include <map>
#include <memory>
#include <string>
#include <thread>

namespace shop {
struct Response {
    virtual ~Response() = default;
    char body[9992];
};
}  // namespace shop

std::map<long, std::unique_ptr<shop::Response>> responses_by_request;
long next_request;

__attribute__((noipa)) void cache_response(long request) {
    responses_by_request[request] = std::make_unique<shop::Response>();
}

__attribute__((noipa)) void handle_request(bool bounded) {
    cache_response(next_request++);
    if (bounded && responses_by_request.size() > 500) responses_by_request.erase(responses_by_request.begin());
}

static void fork_workers() {
    constexpr size_t kSharedBytes = 16 << 20;
    void* shared = mmap(nullptr, kSharedBytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    for (int worker = 0; worker < 3; worker++) {
        if (fork() != 0) continue;
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        memset(shared, 1, kSharedBytes);
        if (worker < 2) break;
        printf("%d\n", getpid());
        return;
    }
    for (;;) pause();
}

int main(int argc, char** argv) {
    const std::string mode = argc > 1 ? argv[1] : "";
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);  // so that Yama lets its own user read it
    while (next_request < 1000) handle_request(mode == "bounded");
    if (mode == "workers") fork_workers();
    puts("ready");
    fflush(stdout);
    for (auto due = std::chrono::steady_clock::now();; due += std::chrono::milliseconds(10)) {
        std::this_thread::sleep_until(due);
        handle_request(mode == "bounded");
    }
}
