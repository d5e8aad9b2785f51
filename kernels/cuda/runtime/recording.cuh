// Launches that a stream holds back, to send them as one CUDA graph.
//
// A program's steps are worked out afresh on each run, so a graph is never trusted to be current.
// Graphs are kept by their sequence of kernels, and each launch is compared with the one that the
// graph last had. Only the nodes that differ are updated.
#pragma once

#include "kernels/expr/codegen/kernel_cache.h"

#include <cuda_runtime.h>

#include <memory>
#include <vector>

namespace arrayd
{

constexpr int MAX_PARAMETERS = 12;

// One launch. The arguments are needed only while it is being queued.
struct Launch {
    const void *function;
    unsigned blocks, threads, shared_bytes;
    int parameter_count;
    void *arguments[MAX_PARAMETERS];
    unsigned sizes[MAX_PARAMETERS];
    // A compiled kernel, which the stream releases once it is sent.
    ad_cached_kernel *held = nullptr;
    bool is_early = false; // see Grid::early; a graph ignores it

    cudaError_t send(cudaStream_t queue);
};

class Recording
{
  public:
    bool is_empty() const { return pending.nodes.empty(); }
    bool is_full() const { return pending.nodes.size() == MAX_NODES; }

    void add(const Launch &launch);

    // Launches all that was added. `unloads` counts the kernels that the device has ever unloaded,
    // whose addresses may now be those of others.
    cudaError_t send(cudaStream_t queue, uint64_t unloads);

  private:
    static constexpr size_t MAX_NODES = 256;

    struct Node {
        const void *function;
        unsigned blocks, threads, shared_bytes;
        int parameter_count;
        unsigned starts[MAX_PARAMETERS + 1]; // of its arguments in `bytes`, and their end
    };

    struct Sequence {
        std::vector<Node> nodes;
        std::vector<unsigned char> bytes;

        cudaKernelNodeParams parameters(size_t at, void **arguments);
        bool has_kernels_of(const Sequence &other) const;
        bool has_launch_of(const Sequence &other, size_t at) const;
    };

    struct Graph {
        uint64_t hash, last_use;
        int uses = 0;
        Sequence sent;
        cudaGraph_t graph = nullptr;
        cudaGraphExec_t executable = nullptr;
        std::vector<cudaGraphNode_t> handles;

        ~Graph() { destroy(); }
        void destroy();
        cudaError_t build(Sequence &launches);
        cudaError_t update(Sequence &launches);
    };

    Graph &find_graph();
    bool try_as_graph(cudaStream_t queue, cudaError_t *code);
    cudaError_t send_one_by_one(cudaStream_t queue);

    Sequence pending;
    std::vector<ad_cached_kernel *> held;
    std::vector<std::unique_ptr<Graph>> graphs;
    uint64_t sends = 0, known_unloads = 0;
};

} // namespace arrayd
