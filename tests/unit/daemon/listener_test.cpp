#include "daemon/http/listener.h"

#include <gmock/gmock.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "base/error.h"
#include "daemon/client.h"
#include "daemon/http/server.h"
#include "snapshot/snapshot_json.h"
#include "support/daemon/http.h"
#include "support/paths.h"

namespace heaptap::test {
namespace {

using testing::HasSubstr;

auto fails_with(const char* text) { return testing::ThrowsMessage<Error>(HasSubstr(text)); }

TEST(Address, ReadsEachForm) {
    EXPECT_EQ(parse_tcp_address("localhost:80"), (TcpAddress{"localhost", 80}));
    EXPECT_EQ(parse_tcp_address(":0"), (TcpAddress{"", 0}));
    EXPECT_EQ(parse_tcp_address("[::1]:9742").text(), "[::1]:9742");
    for (const char* bad : {"", "9742", "host:", "host:65536", "host:-1", "host:1x", "::1:80", "http://host:1"}) {
        EXPECT_THROW(parse_tcp_address(bad), UsageError) << bad;
    }
    EXPECT_THROW(unix_address(std::string(108, 'x')), UsageError);
}

TEST(Listener, APortIsNotShared) {
    const Listener first(TcpAddress{"127.0.0.1", 0});
    EXPECT_THAT([&] { Listener(parse_tcp_address(first.address())); }, fails_with("give another --listen"));
}

TEST(Listener, TheSocketIsPrivateWhateverTheUmaskAndGoesAtTheEnd) {
    const TemporaryFolder folder;
    const mode_t mask = umask(0);
    std::optional<Listener> listener(std::in_place, folder / "s");
    umask(mask);
    EXPECT_EQ(std::filesystem::status(folder / "s").permissions(), std::filesystem::perms{0600});
    listener.reset();
    EXPECT_FALSE(std::filesystem::exists(folder / "s"));
}

TEST(Listener, ReplacesOnlyAStaleSocket) {
    const TemporaryFolder folder;
    const sockaddr_un address = unix_address(folder / "s");
    ASSERT_EQ(
        bind(Fd(socket(AF_UNIX, SOCK_STREAM, 0)).get(), reinterpret_cast<const sockaddr*>(&address), sizeof address),
        0);
    const Listener live(folder / "s");
    EXPECT_THAT([&] { Listener(folder / "s"); }, fails_with("another daemon listens"));
    EXPECT_NO_THROW(HttpClient(folder / "s"));

    write_text(folder / "file", "kept");
    EXPECT_THAT([&] { Listener(folder / "file"); }, fails_with("is no socket"));
    EXPECT_EQ(read_text(folder / "file"), "kept");
}

TEST(Listener, LeavesTheSocketOfASuccessor) {
    const TemporaryFolder folder;
    std::optional<Listener> first(std::in_place, folder / "s");
    std::filesystem::remove(folder / "s");
    const Listener second(folder / "s");
    first.reset();
    EXPECT_NO_THROW(HttpClient(folder / "s"));
}

TEST(DaemonClient, ReadsOverBothTransportsAndControlsOnlyOverTheSocket) {
    const Snapshot served{.processes = {{.pid = Pid{7}, .comm = "shop"}}};
    const std::vector<HttpRoute> routes{
        {"/snapshot", {"GET"}, [&](const HttpRequest&) { return HttpResponse{.body = to_json(served)}; }},
        {"/traces/*", {"POST", "DELETE"}, [](const HttpRequest& request) {
             return HttpResponse{.status = HttpStatus::Conflict, .body = request.method + request.path + "\x1b\n"};
         }}};
    const TemporaryFolder folder;
    const Listener tcp(TcpAddress{"127.0.0.1", 0});
    const Listener local(folder / "s");
    const HttpServer tcp_server(tcp, routes);
    const HttpServer local_server(local, routes);

    for (const std::string& address :
         {tcp.address(), "http://" + tcp.address() + "/", "HTTP://" + tcp.address() + "/snapshot", local.address()}) {
        EXPECT_EQ(DaemonClient(address).snapshot(), served) << address;
    }
    EXPECT_THAT([&] { DaemonClient(tcp.address()).start_trace(Pid{7}); }, fails_with("is read-only"));
    EXPECT_THAT([&] { DaemonClient(local.address()).start_trace(Pid{7}); }, fails_with("POST/traces/7\\x1b"));
    EXPECT_THAT([&] { DaemonClient(local.address()).stop_trace(Pid{7}); }, fails_with("DELETE/traces/7"));
    EXPECT_THAT([&] { return DaemonClient(folder / "none").snapshot(); }, fails_with("start `heaptap daemon`"));
    EXPECT_THAT([&] { return DaemonClient("http://" + tcp.address() + "/a").snapshot(); }, fails_with("status 404"));
    EXPECT_THAT([&] { return DaemonClient("https://" + tcp.address()); }, fails_with("plain HTTP"));
    EXPECT_THAT([&] { fetch(parse_tcp_address(tcp.address()), {"GET", "/snapshot"}, 10); }, fails_with("at most 10 B"));
}

}  // namespace
}  // namespace heaptap::test
