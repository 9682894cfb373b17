#pragma once

#include <memory>

#include "kernel/programs.h"

struct ring_buffer;

namespace heaptap {

/// Becomes readable when the cost of some trace passes the alarm in its slot.
class Alarms {
  public:
    explicit Alarms(const Programs& programs);

    [[nodiscard]] int fd() const { return fd_; }
    void clear() const;

  private:
    int fd_;
    std::unique_ptr<ring_buffer, void (*)(ring_buffer*)> ring_;
};

}  // namespace heaptap
