#include "daemon/http/server.h"

#include <gmock/gmock.h>

#include <list>
#include <semaphore>

#include "base/error.h"
#include "daemon/http/host_check.h"
#include "daemon/http/pacer.h"
#include "support/child.h"
#include "support/daemon/http.h"

namespace heaptap::test {
namespace {

using namespace std::chrono_literals;
using testing::HasSubstr;

constexpr std::size_t kLargeBytes = 8 << 20;  // more than the buffers of a socket take

class Server : public testing::Test {
  protected:
    void TearDown() override { open_gate(); }

    void start(const HttpLimits& limits = {}) {
        const auto gated = [this](const HttpRequest&) {
            const int call = ++gated_calls_;
            gate_.acquire();
            return HttpResponse{.body = std::to_string(call)};
        };
        const auto fixed = [](std::size_t size) {
            return [size](const HttpRequest&) { return HttpResponse{.body = std::string(size, 'x')}; };
        };
        server_.emplace(listener_,
                        std::vector<HttpRoute>{
                            {"/small", {"GET", "HEAD"}, fixed(2)},
                            {"/large", {"GET"}, fixed(kLargeBytes)},
                            {"/gated", {"GET"}, gated},
                            {"/private", {"GET"}, fixed(1), false},
                            {"/broken", {"GET"}, [](const HttpRequest&) -> HttpResponse { throw Error("no luck"); }}},
                        limits, std::vector<std::string>{"trusted.example"});
    }

    [[nodiscard]] const std::string& address() const { return listener_.address(); }
    [[nodiscard]] int status_of(std::string_view request) const { return ask_raw(address(), request).status; }
    [[nodiscard]] HttpClient begin(std::string_view path) const {
        HttpClient client(address());
        client.send(request_for("GET", path));
        return client;
    }
    /// Returns once the server has read whatever was sent before.
    void synchronise() const { EXPECT_EQ(get(address(), "/small"), "xx"); }
    void open_gate(int times = 1000) { gate_.release(times); }
    void await_gated_call(int number) const {
        ASSERT_TRUE(eventually([&] { return gated_calls_ == number; }));
    }

  private:
    std::atomic<int> gated_calls_ = 0;
    std::counting_semaphore<> gate_{0};
    Listener listener_{TcpAddress{"127.0.0.1", 0}};
    std::optional<HttpServer> server_;
};

TEST_F(Server, AnswersEachFormOfARequest) {
    start();
    EXPECT_EQ(get(address(), "/small?gc=1"), "xx");
    EXPECT_EQ(get(address(), "http://localhost:1/small"), "xx");
    EXPECT_EQ(get(address(), "/large").size(), kLargeBytes);
    EXPECT_EQ(status_of("GET /small HTTP/1.0\n\n"), 200);
    EXPECT_EQ(status_of("GET /small HTTP/1.1\r\ncontent-length: 0\r\n\r\n"), 200);
    const HttpAnswer head = ask_raw(address(), request_for("HEAD", "/small"));
    EXPECT_THAT(head.head, HasSubstr("Content-Length: 2\r\n"));
    EXPECT_EQ(head.body, "");

    const HttpClient piecemeal(address());
    piecemeal.send("GET /small HTTP/1.1\r\n\r");
    synchronise();
    piecemeal.send("\n");
    EXPECT_EQ(piecemeal.answer().body, "xx");
}

TEST_F(Server, SaysWhyItRefuses) {
    start();
    EXPECT_THAT(ask_raw(address(), request_for("GET", "/")).body, HasSubstr("there are /small /large"));
    EXPECT_THAT(ask_raw(address(), request_for("PUT", "/small")).head, HasSubstr("Allow: GET, HEAD\r\n"));
    EXPECT_EQ(ask_raw(address(), request_for("GET", "/broken")).body, "no luck\n");
    EXPECT_EQ(status_of("hello\r\n\r\n"), 400);
    EXPECT_EQ(status_of("\r\nGET /small HTTP/2.0\r\n\r\n"), 400);
    EXPECT_EQ(status_of("GET /small HTTP/1.1\r\nContent-Length: 9000000000\r\n\r\n"), 413);
    EXPECT_EQ(status_of("GET /small HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n"), 413);
}

TEST_F(Server, RefusesALongLineAndManyHeaders) {
    start({.head_time = 1h});
    EXPECT_EQ(status_of("GET /" + std::string(20'000, 'a')), 431);
    std::string request = "GET /small HTTP/1.1\r\n";
    while (request.size() < 20'000) request += "A: b\r\n";
    EXPECT_EQ(status_of(request + "\r\n"), 431);
}

TEST_F(Server, ATrickleDoesNotExtendTheDeadline) {
    start({.head_bytes = 1 << 20, .head_time = 100ms});
    const HttpClient slow(address());
    ASSERT_TRUE(eventually([&] { return slow.has_input() || !slow.send("G"); }));
    EXPECT_EQ(slow.answer().status, 408);
}

TEST_F(Server, IdleConnectionsMakeWayForAScraper) {
    start({.connections = 16, .head_time = 1h});
    std::list<HttpClient> idle;
    for (int count = 0; count < 100; count++) idle.emplace_back(address()).send("GET /sm");
    synchronise();
    EXPECT_EQ(idle.front().answer().status, 0);
    EXPECT_FALSE(idle.back().has_input());
}

TEST_F(Server, ASlowRouteHoldsUpNoOtherAndEqualRequestsShareAnAnswer) {
    start({.waiting = 5});
    const HttpClient first = begin("/gated");
    await_gated_call(1);
    std::list<HttpClient> later;
    for (int count = 0; count < 3; count++) later.push_back(begin("/gated"));
    synchronise();
    const HttpClient fifth = begin("/gated");
    synchronise();
    EXPECT_EQ(fifth.answer().status, 503) << "the longest queue makes way for another route";

    open_gate(1);
    EXPECT_EQ(first.answer().body, "1");
    await_gated_call(2);
    const HttpClient last_to_wait = begin("/gated");
    synchronise();
    const HttpClient one_too_many = begin("/gated");
    synchronise();
    EXPECT_EQ(one_too_many.answer().body, "1") << "one who must make way gets the latest answer";

    open_gate();
    for (const HttpClient& client : later) EXPECT_EQ(client.answer().body, "2");
    EXPECT_EQ(last_to_wait.answer().body, "3");
}

TEST_F(Server, GivesUpOnAStuckHandler) {
    start({.answer_time = 50ms});
    EXPECT_EQ(status_of(request_for("GET", "/gated")), 503);
}

TEST_F(Server, ClientsThatDoNotReadHoldBoundedMemory) {
    start({.unsent_bytes = kLargeBytes + 1000});
    std::list<HttpClient> stalled;
    for (int count = 0; count < 3; count++) {
        stalled.push_back(begin("/large"));
        ASSERT_TRUE(eventually([&] { return stalled.back().has_input(); }));
    }
    synchronise();
    EXPECT_EQ(stalled.back().answer().body.size(), kLargeBytes);
    stalled.pop_back();
    // Which of these took a byte last is up to the kernel's buffers.
    const auto is_cut = [](const HttpClient& client) { return client.answer().body.size() < kLargeBytes; };
    EXPECT_EQ(std::ranges::count_if(stalled, is_cut), 1);
}

TEST_F(Server, EveryOneOfManyAtOnceIsAnswered) {
    start();
    std::list<HttpClient> clients;
    for (int count = 0; count < 200; count++) clients.push_back(begin("/gated"));
    synchronise();
    open_gate();
    for (const HttpClient& client : clients) ASSERT_EQ(client.answer().status, 200);
}

TEST_F(Server, ARebindingPageIsRefusedAndAScraperIsNot) {
    start();
    const auto status = [&](std::string_view path, std::string_view headers) {
        return status_of(fmt::format("GET {} HTTP/1.1\r\n{}\r\n\r\n", path, headers));
    };
    for (const char* host : {"127.0.0.1:1", "[::1]:1", "LocalHost.", "node7:9742", "a.ns.svc", "Trusted.example:1"})
        EXPECT_EQ(status("/private", fmt::format("Accept-Language: en\r\nHost: {}", host)), 200) << host;
    for (const char* host : {"rebind.example", "127.0.0.1.rebind.example", "localhost.rebind.example.:1"}) {
        EXPECT_EQ(status("/private", fmt::format("Host: {}", host)), 403) << host;
        EXPECT_EQ(status("/small", fmt::format("User-Agent: Mozilla/5.0\r\nHost: {}", host)), 403) << host;
        EXPECT_EQ(status("/small", fmt::format("Connection: keep-alive\r\nX-Forwarded-For: a\r\nHost: {}", host)), 403)
            << host;
    }
    EXPECT_EQ(status("/small", "User-Agent: Prometheus/2.42.0\r\nHost: node7.example:9742"), 200);
    EXPECT_EQ(status("/private", "X-Forwarded-For: 10.0.0.1\r\nHost: node7.example"), 200);
}

TEST(HostCheck, OffLoopbackOnlyBrowsersNeedATrustedName) {
    EXPECT_TRUE(HostCheck({}).admits({.host = "node7.example", .keep_alive = true}, false));
    EXPECT_FALSE(HostCheck({}).admits({.host = "node7.example", .browser = true}, true));
    EXPECT_TRUE(HostCheck({"*"}).admits({.host = "node7.example", .browser = true}, false));
}

TEST(Pacer, RestsOnceItHasUsedItsShareOfTheTime) {
    Pacer pacer(0.5);
    const Instant start(1h);
    pacer.charge(start, start + 3s, 3s);
    // Three seconds of work take six to earn, and the burst covers two of those.
    EXPECT_EQ(pacer.rested(), start + 4s);
    pacer.charge(start + 4s, start + 64s, 60s);
    EXPECT_EQ(pacer.rested(), start + 66s) << "no rest is longer than two seconds";
}

}  // namespace
}  // namespace heaptap::test
