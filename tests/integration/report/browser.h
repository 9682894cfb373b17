#pragma once

#include <nlohmann/json.hpp>
#include <set>
#include <string>
#include <vector>

#include "support/child.h"
#include "support/paths.h"

namespace heaptap::test {

/// Headless Chromium with one page, driven through the DevTools protocol on a pipe.
class Browser {
  public:
    Browser();
    Browser(const Browser&) = delete;
    Browser& operator=(const Browser&) = delete;
    ~Browser();

    /// Loads the URL afresh, as from a link. These three return when the page has loaded.
    void visit(const std::string& url);
    void leave();
    void back();
    void resize(int width);
    void use_dark_mode(bool dark);

    nlohmann::json evaluate(const std::string& expression);
    /// The text of the first element that matches, as it is shown.
    std::string text(const std::string& selector);
    /// Moves the mouse to a point measured from the element's top left corner.
    void hover(const std::string& selector, int x, int y);
    void click(const std::string& selector, int x = 5, int y = 5);
    void type(const std::string& text);
    /// The key has its default effect too, such as moving the focus.
    void press(const std::string& key);
    /// The id of the element that has the focus, or of its nearest ancestor with one.
    std::string focused();

    /// Every exception, console message, dialog, and request for anything but a page that was visited.
    std::vector<std::string> disturbances();

  private:
    nlohmann::json call(const std::string& method, const nlohmann::json& parameters = nlohmann::json::object());
    /// The whole answer, which may be an error.
    nlohmann::json exchange(const std::string& method, const nlohmann::json& parameters);
    nlohmann::json receive();
    void wait_for(const std::string& url);
    void mouse(const std::string& type);

    TemporaryFolder profile_;
    Child chromium_;
    std::set<std::string> visited_;
    std::string session_;
    int last_id_ = 0;
    std::size_t consumed_ = 0;
    std::vector<std::string> disturbances_;
    nlohmann::json pointer_;
};

}  // namespace heaptap::test
