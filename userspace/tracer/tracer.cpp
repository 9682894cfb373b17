#include "tracer/tracer.h"

#include "tracer/engine.h"

namespace heaptap {

Tracer::Tracer(TracerConfig config) : engine_(std::make_unique<Engine>(std::move(config))) {}
Tracer::~Tracer() = default;

void Tracer::poll(Duration timeout, const std::vector<int>& wake) { engine_->poll(timeout, wake); }
void Tracer::stop() { engine_->stop(); }
std::size_t Tracer::running_images() const { return engine_->running_images(); }
std::optional<std::string> Tracer::fault() const { return engine_->fault(); }
HostFacts Tracer::host_facts() const { return engine_->host_facts(); }
void Tracer::start_trace(Pid pid) { engine_->start_trace(pid); }
void Tracer::stop_trace(Pid pid) { engine_->stop_trace(pid); }
void Tracer::select_after_exec(Pid child) { engine_->select_after_exec(child); }
void Tracer::prepare_held(Pid pid) { engine_->prepare_held(pid); }

Snapshot Tracer::snapshot(const SnapshotRequest& request) {
    FrameNamer namer;
    Snapshot snapshot = engine_->snapshot(request, namer);
    namer.name(snapshot, request.naming);
    return snapshot;
}

}  // namespace heaptap
