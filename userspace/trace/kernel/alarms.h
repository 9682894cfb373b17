#pragma once

#include <memory>

struct ring_buffer;

namespace heaptap {

/// A ring buffer that BPF uses only to wake its reader. Does not own the descriptor.
class Alarms {
  public:
    explicit Alarms(int map);

    [[nodiscard]] int fd() const { return fd_; }
    void clear() const;

  private:
    int fd_;
    std::unique_ptr<ring_buffer, void (*)(ring_buffer*)> ring_;
};

}  // namespace heaptap
