#include "browser.h"

#include <unistd.h>

#include <map>

#include "base/error.h"

namespace heaptap::test {
namespace {

using Json = nlohmann::json;

// By then the page has handled the events of a navigation or of a change to its window.
constexpr const char* kNextFrame = "new Promise(requestAnimationFrame)";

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

Browser::Browser() : chromium_(chromium_command(profile_.path())) {
    const Json target = call("Target.createTarget", {{"url", "about:blank"}})["targetId"];
    session_ = call("Target.attachToTarget", {{"targetId", target}, {"flatten", true}})["sessionId"];
    for (const char* domain : {"Page", "Runtime", "Log", "Network"}) call(fmt::format("{}.enable", domain));
    call("Emulation.setFocusEmulationEnabled", {{"enabled", true}});
}

Browser::~Browser() {
    if (!chromium_.running()) return;
    chromium_.send(std::string(R"({"id": 0, "method": "Browser.close"})") + '\0');
    eventually([&] { return !chromium_.running(); });
}

void Browser::visit(const std::string& url) {
    visited_.insert(url.substr(0, url.find('#')));
    leave();
    call("Page.navigate", {{"url", url}});
    wait_for(url);
}

void Browser::leave() {
    call("Page.navigate", {{"url", "about:blank"}});
    wait_for("about:blank");
}

void Browser::back() {
    const Json history = call("Page.getNavigationHistory");
    const Json& entry = history["entries"].at(history["currentIndex"].get<std::size_t>() - 1);
    call("Page.navigateToHistoryEntry", {{"entryId", entry["id"]}});
    wait_for(entry["url"]);
}

void Browser::resize(int width) {
    call("Emulation.setDeviceMetricsOverride",
         {{"width", width}, {"height", 1200}, {"deviceScaleFactor", 1}, {"mobile", false}});
    evaluate(kNextFrame);
}

void Browser::use_dark_mode(bool dark) {
    const Json scheme{{"name", "prefers-color-scheme"}, {"value", dark ? "dark" : "light"}};
    call("Emulation.setEmulatedMedia", {{"features", Json::array({scheme})}});
    evaluate(kNextFrame);
}

void Browser::wait_for(const std::string& url) {
    const std::string is_there =
        fmt::format("location.href == {} && document.readyState == 'complete'", Json(url).dump());
    // A question that arrives while the document is being replaced fails, and is asked again.
    const auto has_loaded = [&] {
        return exchange("Runtime.evaluate", {{"expression", is_there}})["result"]["result"]["value"] == true;
    };
    if (!eventually(has_loaded)) throw Error("{} did not load", url);
    evaluate(kNextFrame);
}

Json Browser::evaluate(const std::string& expression) {
    Json answer =
        call("Runtime.evaluate", {{"expression", expression}, {"returnByValue", true}, {"awaitPromise", true}});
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

void Browser::press(const std::string& key) {
    static const std::map<std::string, int> kKeyCodes{
        {"Tab", 9},        {"Enter", 13},   {"Escape", 27},     {"End", 35},       {"Home", 36},
        {"ArrowLeft", 37}, {"ArrowUp", 38}, {"ArrowRight", 39}, {"ArrowDown", 40}, {"/", 191}};
    Json event{{"key", key}, {"windowsVirtualKeyCode", kKeyCodes.at(key)}, {"text", key == "Enter" ? "\r" : ""}};
    for (const char* type : {"keyDown", "keyUp"}) {
        event["type"] = type;
        call("Input.dispatchKeyEvent", event);
    }
}

std::string Browser::focused() { return evaluate("document.activeElement.closest('[id]')?.id ?? ''"); }

std::vector<std::string> Browser::disturbances() {
    evaluate("0");  // events arrive in order, so this collects all up to now
    return disturbances_;
}

void Browser::mouse(const std::string& type) {
    pointer_["type"] = type;
    call("Input.dispatchMouseEvent", pointer_);
}

Json Browser::call(const std::string& method, const Json& parameters) {
    Json answer = exchange(method, parameters);
    if (answer.contains("error")) throw Error("{} failed: {}", method, answer.dump());
    return answer["result"];
}

Json Browser::exchange(const std::string& method, const Json& parameters) {
    static const std::set<std::string> kDisturbing{"Runtime.exceptionThrown", "Runtime.consoleAPICalled",
                                                   "Log.entryAdded", "Page.javascriptDialogOpening",
                                                   "Network.requestWillBeSent"};
    Json command{{"id", ++last_id_}, {"method", method}, {"params", parameters}};
    if (!session_.empty()) command["sessionId"] = session_;
    chromium_.send(command.dump() + '\0');
    while (true) {
        Json message = receive();
        if (message["id"] == last_id_) return message;
        const Json& url = message["params"]["request"]["url"];
        const bool is_the_page = url.is_string() && visited_.contains(url.get<std::string>());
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
