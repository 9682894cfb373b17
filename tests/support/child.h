#pragma once

#include <sys/types.h>

#include <chrono>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/fd.h"

namespace heaptap::test {

using Arguments = std::vector<std::string>;

/// How long a test waits for a condition, so only a failing one takes this long. An emulated guest gets far more.
std::chrono::seconds patience();

struct Outcome {
    int status = 0;  // 128 + N for signal N
    std::string out;
    std::string err;
};

/// A process with a pipe for its input and its output kept in memory. Killed at the end of the scope.
class Child {
  public:
    explicit Child(const Arguments& arguments, const std::string& folder = {});
    Child(const Child&) = delete;
    Child& operator=(const Child&) = delete;
    ~Child();

    [[nodiscard]] pid_t pid() const { return pid_; }
    [[nodiscard]] std::string pid_text() const { return std::to_string(pid_); }
    [[nodiscard]] std::string out() const;
    [[nodiscard]] std::string err() const;
    [[nodiscard]] bool running();

    void send(std::string_view text) const;
    void signal(int number) const;
    /// The next line of standard output. Like the waits below, it throws if the process ends or patience runs out.
    std::string read_line();
    /// Sends a line and returns the line that answers it.
    std::string ask(std::string_view line);
    void wait_for_err(std::string_view text);
    /// Closes the input and waits for the end.
    Outcome finish();

  private:
    void wait_while_running(const std::function<bool()>& condition, std::string_view what);

    pid_t pid_ = 0;
    Fd input_;
    Fd out_;
    Fd err_;
    std::size_t consumed_ = 0;
    std::optional<int> status_;
};

Outcome run(const Arguments& arguments, const std::string& folder = {});

/// Polls until `condition` holds. False if patience runs out.
bool eventually(const std::function<bool()>& condition, std::chrono::seconds limit = patience());

}  // namespace heaptap::test
