#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "frames/module.h"
#include "kernel/programs.h"
#include "probes/probe_plan.h"
#include "unwind/unwind_table.h"

namespace heaptap {

/// What tracing needs of a mapped file, with its unwind table in the kernel for as long as this lives.
class LoadedFile {
  public:
    /// A null `module` is a file of generated code. Probes are planned only if `return_probes` is given.
    LoadedFile(const Programs& programs, std::shared_ptr<Module> module, std::optional<ReturnProbes> return_probes,
               std::optional<std::string> problem);
    LoadedFile(const LoadedFile&) = delete;
    LoadedFile& operator=(const LoadedFile&) = delete;
    ~LoadedFile();

    /// Tells the unwinder in BPF that the file of this key is this one.
    void publish(FileKey key);

    [[nodiscard]] bool published_as(FileKey key) const;
    [[nodiscard]] const std::shared_ptr<Module>& module() const { return module_; }
    [[nodiscard]] const UnwindTable& unwind_table() const { return unwind_table_; }
    [[nodiscard]] const std::vector<ProbePlan>& plans() const { return plan_.plans; }
    [[nodiscard]] const std::vector<Probe>& probes_of(const ProbePlan& plan) const {
        return plan.choose(return_probes_).probes;
    }
    /// Why the file could not be read.
    [[nodiscard]] const std::optional<std::string>& problem() const { return problem_; }

  private:
    [[nodiscard]] bool upload_table();
    void erase_table();

    const Programs& programs_;
    std::shared_ptr<Module> module_;
    UnwindTable unwind_table_;
    ReturnProbes return_probes_;
    FilePlan plan_;
    std::optional<std::string> problem_;
    std::vector<FileKey> keys_;
    std::uint32_t chunks_ = 0;
    bool uploaded_ = false;
};

}  // namespace heaptap
