#pragma once

#include <mutex>

#include "heap/looks/helper/declared_types.h"
#include "heap/looks/helper/program.h"
#include "heap/looks/look.h"

namespace heaptap::looks {

/// Names the roots of one look: by data symbol, by thread and function, or else by file and offset.
class RootNamer {
  public:
    RootNamer(ProgramCache& programs, MemoryReader& memory) : programs_(programs), memory_(memory) {}

    /// Thread-safe.
    std::optional<AddressRange> variable_at(std::uint64_t address);
    void name_roots(Look& look);
    /// Gives holders the types that DWARF declares, by following pointers from the globals of large findings.
    void name_holders(Look& look);

  private:
    /// A program as the process has loaded it.
    struct Loaded {
        Program* program = nullptr;
        std::uint64_t bias = 0;  // added to an ELF address to get the run-time address
    };

    Loaded loaded_at(std::uint64_t address);
    void carry_types(const Look& look, const census::Finding& finding, DeclaredTypes& declared);
    std::string name_of(const census::Root& root, Pid process, bool with_frame);
    std::string name_global(const census::Root& root);
    std::string name_thread_local(const census::Root& root, Pid process);
    std::string name_stack(const census::Root& root, Pid process, bool with_frame);
    const ThreadState* thread_of(const census::Root& root);
    std::string name_thread(const census::Root& root, Pid process);
    /// The function whose frame holds `address`.
    std::optional<std::string> owner_of_slot(const ThreadState& thread, std::uint64_t address);

    ProgramCache& programs_;
    MemoryReader& memory_;
    std::mutex mutex_;
    std::optional<std::vector<ThreadState>> threads_;
};

}  // namespace heaptap::looks
