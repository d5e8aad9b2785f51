// Launches a kernel that takes a loader (device/loader.cuh): as nvcc compiled it, or else, if the
// job has a source, as NVRTC did for that.
#pragma once

#include "kernels/cuda/jit/eval_cache.cuh"
#include "kernels/cuda/runtime/launch.cuh"

#include <initializer_list>
#include <string>
#include <typeinfo>

namespace arrayd
{

class Fusion
{
  public:
    // How the kernel would share out the source's items. The default is as eval would.
    struct Share {
        int64_t blocks = 0, thread_items = 0;
        // On a full GPU, a fused kernel hides the latency of gathers less well than eval. That
        // is made up for only if the stored items would be much of the traffic.
        bool gains_on_gathers = true;
        int at_once = 0; // items that a thread computes together, unless the source chooses
    };

    explicit Fusion(Stream &stream) : stream(stream) {}

    // Takes the source, if there is one, its kernel is ready, and fusing is likely to be faster
    // than storing. The kernel is NAME<Source, Types...>.
    template <const char *NAME, class... Types>
    ad_status find(ad_source *source, Share share)
    {
        if (!source || !source->job)
            return AD_OK;
        static const std::string instance = instance_of(NAME, {&typeid(Types)...});
        return take(*source, instance.c_str(), share);
    }

    // If so, the caller must do nothing more.
    bool is_declined() const { return job && !kernel.is_ready(); }

    bool is_fused() const { return job != nullptr; }

    // As the functions in loader.cuh.
    int items_at_once(int if_stored) const { return job ? items : if_stored; }
    int resident_threads(int if_stored) const
    {
        return job ? ad_min(resident, if_stored) : if_stored;
    }

    // Of the source's inputs, gathers aside; 0 without a source.
    int bytes_read_for_item() const;

    template <class Stored, class... Parameters>
    ad_status launch(void (*unfused)(Stored, Parameters...), Grid grid, Exactly<Stored> stored,
                     Exactly<Parameters>... arguments)
    {
        static_assert(1 + sizeof...(Parameters) <= MAX_PARAMETERS);
        if (!job)
            return arrayd::launch(stream, unfused, grid, stored, arguments...);
        Launch fused{nullptr,
                     unsigned(grid.blocks),
                     unsigned(grid.threads),
                     unsigned(grid.shared_bytes),
                     1 + sizeof...(Parameters),
                     {words, without_padding(arguments)...},
                     {word_bytes, sizeof(Parameters)...}};
        int64_t all_work = ad_max(work, grid.blocks * grid.block_work);
        AD_TRY(stream.pace(all_work));
        return kernel.enqueue(stream, fused, all_work);
    }

  private:
    static std::string instance_of(const char *name, std::initializer_list<const std::type_info *>);
    ad_status take(ad_source &source, const char *instance, Share share);

    Stream &stream;
    const ad_eval_job *job = nullptr;
    CompiledKernel kernel;
    int items, resident;
    int64_t work;
    unsigned word_bytes;
    uint64_t words[AD_WORD_AXES + AD_MAX_INPUTS + AD_MAX_NUMBERS + AD_MAX_RESULTS]; // no axes
};

} // namespace arrayd
