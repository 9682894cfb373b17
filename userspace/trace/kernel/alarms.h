#pragma once

#include <memory>

struct ring_buffer;

namespace heaptap {

/// A ring buffer through which BPF only wakes its reader. It does not own the descriptor.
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
