#pragma once

#include <nlohmann/json.hpp>
#include <string>
#include <vector>

#include "support/child.h"
#include "support/paths.h"

namespace heaptap::test {

/// Headless Chromium with one page, driven through the DevTools protocol on a pipe.
class Browser {
  public:
    /// Returns when the file has loaded.
    explicit Browser(const std::string& path);
    Browser(const Browser&) = delete;
    Browser& operator=(const Browser&) = delete;
    ~Browser();

    nlohmann::json evaluate(const std::string& expression);
    /// The text of the first element that matches, as it is shown.
    std::string text(const std::string& selector);
    /// Moves the mouse to a point measured from the element's top left corner.
    void hover(const std::string& selector, int x, int y);
    void click(const std::string& selector, int x = 5, int y = 5);
    void type(const std::string& text);
    void press(const std::string& key);

    /// Every exception, console message, dialog, and request for anything but the page itself.
    std::vector<std::string> disturbances();

  private:
    nlohmann::json call(const std::string& method, const nlohmann::json& parameters = nlohmann::json::object());
    nlohmann::json receive();
    void mouse(const std::string& type);

    TemporaryFolder profile_;
    Child chromium_;
    std::string url_;
    std::string session_;
    int last_id_ = 0;
    std::size_t consumed_ = 0;
    std::vector<std::string> disturbances_;
    nlohmann::json pointer_;
};

}  // namespace heaptap::test
