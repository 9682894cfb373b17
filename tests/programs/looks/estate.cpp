// A process for censuses. It reads lines of a command and a number, and answers each with a number.
#include <semaphore.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <random>
#include <string>
#include <thread>
#include <vector>

namespace shop {

struct Order {
    virtual ~Order() = default;
    long amounts[12] = {};
};

struct Session {
    virtual ~Session() = default;
    std::string cookie = std::string(190, 'c').replace(0, 10, "secret\x1b[2J");
};

// These have no vtables, so only DWARF can name them.
struct Reading {
    double values[30];
};
struct Sensor {
    Sensor* next;
    long id;
    Reading* latest;
};
struct Plant {
    long count;
    Sensor* sensors;
};

}  // namespace shop

std::vector<shop::Order*> open_orders;
shop::Plant plant;
shop::Plant* branch;
shop::Session* volatile newest;

namespace {

constexpr std::size_t kMebibyte = 1 << 20;

char* map_privately(std::size_t bytes) {
    return static_cast<char*>(
        mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0));
}

long order(long count) {
    while (count-- > 0) open_orders.push_back(new shop::Order);
    return 0;
}

long lose(long count) {
    while (count-- > 0) newest = new shop::Session;
    newest = nullptr;
    return 0;
}

long sense(long count) {
    while (count-- > 0) plant.sensors = new shop::Sensor{plant.sensors, plant.count++, new shop::Reading{{1}}};
    return 0;
}

/// A thread keeps adding to the front of a list, whose head is a global or, with `is_in_heap`, in a block.
long keep_sensing(long is_in_heap) {
    shop::Plant* growing = is_in_heap != 0 ? branch = new shop::Plant() : &plant;
    const auto add = [growing] { growing->sensors = new shop::Sensor{growing->sensors, growing->count++, nullptr}; };
    while (growing->count < 300'000) add();
    std::thread([add] {
        for (;; usleep(100)) add();
    }).detach();
    return 0;
}

/// Apart, so that no register of its caller keeps the address.
[[gnu::noinline]] void fill(char* volatile& batch, long bytes) {
    batch = static_cast<char*>(std::memset(std::malloc(bytes), 'b', bytes));
    std::strcpy(batch, "secret\x1b[2J");
}

[[gnu::noinline]] void sort_batch(long bytes, std::atomic<long>& started) {
    prctl(PR_SET_NAME, "sorter");
    char* volatile batch = nullptr;
    fill(batch, bytes);
    started = gettid();
    while (batch != nullptr) pause();
}

/// Returns the thread's id.
long start_sorter(long bytes) {
    static std::atomic<long> started;
    std::thread(sort_batch, bytes, std::ref(started)).detach();
    while (started == 0) std::this_thread::yield();
    return started;
}

/// Only the C library's frames have the block's address in memory.
[[gnu::noinline]] void await_batch(long bytes, std::atomic<long>& started) {
    prctl(PR_SET_NAME, "waiter");
    auto* batch = static_cast<sem_t*>(calloc(1, bytes));
    sem_init(batch, 0, 0);
    started = gettid();
    while (true) sem_wait(batch);
}

long start_waiter(long bytes) {
    static std::atomic<long> started;
    std::thread(await_batch, bytes, std::ref(started)).detach();
    while (started == 0) std::this_thread::yield();
    return started;
}

/// Returns the word that it gave to epoll.
long watch(long word) {
    epoll_event event{.events = EPOLLIN, .data = {.u64 = static_cast<std::uint64_t>(word)}};
    return epoll_ctl(epoll_create1(0), EPOLL_CTL_ADD, eventfd(0, 0), &event) == 0 ? word : -1;
}

long fork_copy(long /*unused*/) {
    const pid_t child = fork();
    if (child != 0) return child;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    while (true) pause();
}

/// Touches one page in each 64 MiB, and returns the address.
long map_sparsely(long mebibytes) {
    char* const start = map_privately(mebibytes * kMebibyte);
    madvise(start, mebibytes * kMebibyte, MADV_NOHUGEPAGE);
    for (long done = 0; done < mebibytes; done += 64) start[done * kMebibyte] = 'x';
    return reinterpret_cast<long>(start);
}

long page_out(long /*unused*/) {
    for (shop::Order* each : open_orders) {
        if (const auto address = reinterpret_cast<std::uintptr_t>(each); address % 4096 < sizeof *each + 16) {
            madvise(reinterpret_cast<void*>(address & ~4095UL), 4096, MADV_PAGEOUT);
        }
    }
    return 0;
}

/// Overwrites the headers of blocks. The process must not call its allocator afterwards.
long corrupt(long seed) {
    std::mt19937_64 random(seed);
    for (int count = 0; count < 50; count++) {
        reinterpret_cast<std::uint64_t*>(open_orders[random() % open_orders.size()])[-1] = random() >> random() % 64;
    }
    return 0;
}

/// Replaces random orders for so many milliseconds, and returns how many.
long work(long milliseconds) {
    static std::minstd_rand random;
    const auto end = std::chrono::steady_clock::now() + std::chrono::milliseconds(milliseconds);
    long done = 0;
    while (done % 256 != 0 || std::chrono::steady_clock::now() < end) {
        shop::Order*& slot = open_orders[random() % open_orders.size()];
        delete slot;
        slot = new shop::Order;
        done++;
    }
    return done;
}

long end_main_thread(long /*unused*/) {
    std::puts("0");
    pthread_exit(nullptr);
}

constexpr std::pair<const char*, long (*)(long)> kCommands[] = {
    {"order", order},
    {"lose", lose},
    {"sense", sense},
    {"keep_sensing", keep_sensing},
    {"sorter", start_sorter},
    {"waiter", start_waiter},
    {"watch", watch},
    {"fork", fork_copy},
    {"sparse", map_sparsely},
    {"page_out", page_out},
    {"corrupt", corrupt},
    {"work", work},
    {"end_main_thread", end_main_thread},
    {"undumpable", [](long) -> long { return prctl(PR_SET_DUMPABLE, 0); }},
    {"exec", [](long) -> long { return execlp("sh", "sh", "-c", "echo 0; read line", nullptr); }},
    {"abort", [](long) -> long { std::abort(); }},
};

}  // namespace

int main() {
    std::setvbuf(stdout, nullptr, _IOLBF, 0);
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
    char word[32];
    for (long number = 0; std::scanf("%31s %ld", word, &number) == 2;) {
        for (const auto& [name, command] : kCommands) {
            if (std::strcmp(name, word) == 0) std::printf("%ld\n", command(number));
        }
    }
}
