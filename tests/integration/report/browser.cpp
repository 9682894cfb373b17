#include "browser.h"

#include <unistd.h>

#include <set>

#include "base/error.h"

namespace heaptap::test {
namespace {

using Json = nlohmann::json;

Arguments chromium_command(const std::string& profile) {
    // Chromium reads commands from descriptor 3 and answers on 4.
    Arguments command{"sh",
                      "-c",
                      R"(exec chromium "$@" 3<&0 4>&1 >&2)",
                      "sh",
                      "--headless",
                      "--remote-debugging-pipe",
                      "--disable-gpu",
                      "--disable-quic",
                      "--no-first-run",
                      "--disable-background-networking",
                      "--disable-component-update",
                      "--disable-sync",
                      "--host-resolver-rules=MAP * ~NOTFOUND",
                      "--window-size=1280,1400",
                      "--user-data-dir=" + profile};
    if (geteuid() == 0) command.emplace_back("--no-sandbox");
    return command;
}

std::string element(const std::string& selector) {
    return fmt::format("document.querySelector({})", Json(selector).dump());
}

}  // namespace

Browser::Browser(const std::string& path) : chromium_(chromium_command(profile_.path())), url_("file://" + path) {
    const Json target = call("Target.createTarget", {{"url", "about:blank"}})["targetId"];
    session_ = call("Target.attachToTarget", {{"targetId", target}, {"flatten", true}})["sessionId"];
    for (const char* domain : {"Page", "Runtime", "Log", "Network"}) call(fmt::format("{}.enable", domain));
    call("Page.navigate", {{"url", url_}});
    if (!eventually(
            [&] { return evaluate("location.protocol == 'file:' && document.readyState == 'complete'") == true; })) {
        throw Error("{} did not load", path);
    }
}

Browser::~Browser() {
    if (!chromium_.running()) return;
    chromium_.send(std::string(R"({"id": 0, "method": "Browser.close"})") + '\0');
    eventually([&] { return !chromium_.running(); });
}

Json Browser::evaluate(const std::string& expression) {
    Json answer = call("Runtime.evaluate", {{"expression", expression}, {"returnByValue", true}});
    if (answer.contains("exceptionDetails")) throw Error("{} failed: {}", expression, answer.dump());
    return answer["result"]["value"];
}

std::string Browser::text(const std::string& selector) { return evaluate(element(selector) + ".innerText"); }

void Browser::hover(const std::string& selector, int x, int y) {
    evaluate(element(selector) + ".scrollIntoView()");
    const Json box = evaluate(element(selector) + ".getBoundingClientRect().toJSON()");
    pointer_ = {{"x", box["x"].get<double>() + x}, {"y", box["y"].get<double>() + y}};
    mouse("mouseMoved");
}

void Browser::click(const std::string& selector, int x, int y) {
    hover(selector, x, y);
    pointer_.update({{"button", "left"}, {"clickCount", 1}});
    mouse("mousePressed");
    mouse("mouseReleased");
}

void Browser::type(const std::string& text) { call("Input.insertText", {{"text", text}}); }

void Browser::press(const std::string& key) { call("Input.dispatchKeyEvent", {{"type", "keyDown"}, {"key", key}}); }

std::vector<std::string> Browser::disturbances() {
    evaluate("0");  // events arrive in order, so this collects all up to now
    return disturbances_;
}

void Browser::mouse(const std::string& type) {
    pointer_["type"] = type;
    call("Input.dispatchMouseEvent", pointer_);
}

Json Browser::call(const std::string& method, const Json& parameters) {
    static const std::set<std::string> kDisturbing{"Runtime.exceptionThrown", "Runtime.consoleAPICalled",
                                                   "Log.entryAdded", "Page.javascriptDialogOpening",
                                                   "Network.requestWillBeSent"};
    Json command{{"id", ++last_id_}, {"method", method}, {"params", parameters}};
    if (!session_.empty()) command["sessionId"] = session_;
    chromium_.send(command.dump() + '\0');
    while (true) {
        Json message = receive();
        if (message.contains("error")) throw Error("{} failed: {}", method, message.dump());
        if (message["id"] == last_id_) return message["result"];
        const bool is_the_page = message["params"]["request"]["url"] == url_;
        if (kDisturbing.contains(message.value("method", "")) && !is_the_page) disturbances_.push_back(message.dump());
    }
}

Json Browser::receive() {
    std::string output;
    eventually(
        [&] { return (output = chromium_.out()).find('\0', consumed_) != std::string::npos || !chromium_.running(); });
    const std::size_t end = output.find('\0', consumed_);
    if (end == std::string::npos) throw Error("Chromium does not answer. Its errors:\n{}", chromium_.err());
    const std::size_t start = std::exchange(consumed_, end + 1);
    return Json::parse(output.substr(start, end - start));
}

}  // namespace heaptap::test
