#include "kernels/cuda/runtime/recording.cuh"

#include <algorithm>
#include <cstring>
#include <utility>

namespace arrayd
{
namespace
{

constexpr size_t FEWEST_NODES = 3;   // fewer launches are quicker by themselves
constexpr int USES_BEFORE_GRAPH = 2; // building one costs as much as some tens of launches
constexpr size_t MAX_GRAPHS = 128;
constexpr unsigned ARGUMENT_ALIGNMENT = 16;

} // namespace

cudaError_t Launch::send(cudaStream_t queue)
{
    cudaLaunchAttribute early{};
    early.id = cudaLaunchAttributeProgrammaticStreamSerialization;
    early.val.programmaticStreamSerializationAllowed = 1;
    cudaLaunchConfig_t config{blocks, threads, shared_bytes, queue, &early, is_early};
    cudaError_t code = cudaLaunchKernelExC(&config, function, arguments);
    if (held)
        ad_cached_kernel_release(held);
    return code;
}

void Recording::add(const Launch &launch)
{
    Node node{launch.function,     launch.blocks,          launch.threads,
              launch.shared_bytes, launch.parameter_count, {}};
    unsigned end = pending.bytes.size();
    for (int i = 0; i < launch.parameter_count; i++) {
        node.starts[i] = end;
        end += ad_ceil_div(launch.sizes[i], ARGUMENT_ALIGNMENT) * ARGUMENT_ALIGNMENT;
    }
    node.starts[launch.parameter_count] = end;
    pending.bytes.resize(end);
    for (int i = 0; i < launch.parameter_count; i++)
        std::memcpy(&pending.bytes[node.starts[i]], launch.arguments[i], launch.sizes[i]);
    pending.nodes.push_back(node);
    if (launch.held)
        held.push_back(launch.held);
}

cudaKernelNodeParams Recording::Sequence::parameters(size_t at, void **arguments)
{
    const Node &node = nodes[at];
    for (int i = 0; i < node.parameter_count; i++)
        arguments[i] = &bytes[node.starts[i]];
    return {const_cast<void *>(node.function),
            node.blocks,
            node.threads,
            node.shared_bytes,
            arguments,
            nullptr};
}

bool Recording::Sequence::has_kernels_of(const Sequence &other) const
{
    return std::equal(nodes.begin(), nodes.end(), other.nodes.begin(), other.nodes.end(),
                      [](const Node &a, const Node &b) { return a.function == b.function; });
}

// With the same kernels, the arguments lie at the same places.
bool Recording::Sequence::has_launch_of(const Sequence &other, size_t at) const
{
    const Node &a = nodes[at], &b = other.nodes[at];
    unsigned start = a.starts[0], end = a.starts[a.parameter_count];
    return a.blocks == b.blocks && a.threads == b.threads && a.shared_bytes == b.shared_bytes &&
           std::memcmp(bytes.data() + start, other.bytes.data() + start, end - start) == 0;
}

void Recording::Graph::destroy()
{
    if (executable)
        cudaGraphExecDestroy(executable); // the driver waits for its launches
    if (graph)
        cudaGraphDestroy(graph);
    executable = nullptr;
    graph = nullptr;
    uses = 0;
}

cudaError_t Recording::Graph::build(Sequence &launches)
{
    cudaError_t code = cudaGraphCreate(&graph, 0);
    handles.resize(launches.nodes.size());
    for (size_t i = 0; i < handles.size() && code == cudaSuccess; i++) {
        void *arguments[MAX_PARAMETERS];
        cudaKernelNodeParams parameters = launches.parameters(i, arguments);
        code = cudaGraphAddKernelNode(&handles[i], graph, i ? &handles[i - 1] : nullptr, i > 0,
                                      &parameters);
    }
    return code == cudaSuccess ? cudaGraphInstantiate(&executable, graph, 0) : code;
}

cudaError_t Recording::Graph::update(Sequence &launches)
{
    cudaError_t code = cudaSuccess;
    for (size_t i = 0; i < handles.size() && code == cudaSuccess; i++) {
        if (launches.has_launch_of(sent, i))
            continue;
        void *arguments[MAX_PARAMETERS];
        cudaKernelNodeParams parameters = launches.parameters(i, arguments);
        code = cudaGraphExecKernelNodeSetParams(executable, handles[i], &parameters);
    }
    return code;
}

Recording::Graph &Recording::find_graph()
{
    uint64_t hash = 0;
    for (const Node &node : pending.nodes)
        hash = (hash + reinterpret_cast<uintptr_t>(node.function)) * 0x9E3779B97F4A7C15;
    for (auto &graph : graphs) {
        if (graph->hash == hash && graph->sent.has_kernels_of(pending))
            return *graph;
    }
    if (graphs.size() == MAX_GRAPHS) {
        graphs.erase(std::min_element(graphs.begin(), graphs.end(),
                                      [](auto &a, auto &b) { return a->last_use < b->last_use; }));
    }
    Graph &graph = *graphs.emplace_back(std::make_unique<Graph>());
    graph.hash = hash;
    graph.sent.nodes = pending.nodes;
    return graph;
}

// False if nothing was launched.
bool Recording::try_as_graph(cudaStream_t queue, cudaError_t *code)
{
    Graph &graph = find_graph();
    graph.last_use = ++sends;
    if (!graph.executable && graph.uses++ < USES_BEFORE_GRAPH)
        return false;
    if ((graph.executable ? graph.update(pending) : graph.build(pending)) != cudaSuccess) {
        cudaGetLastError();
        graph.destroy();
        return false;
    }
    std::swap(graph.sent, pending);
    *code = cudaGraphLaunch(graph.executable, queue);
    return true;
}

cudaError_t Recording::send_one_by_one(cudaStream_t queue)
{
    cudaError_t code = cudaSuccess;
    for (size_t i = 0; i < pending.nodes.size() && code == cudaSuccess; i++) {
        void *arguments[MAX_PARAMETERS];
        cudaKernelNodeParams node = pending.parameters(i, arguments);
        code = cudaLaunchKernel(node.func, node.gridDim, node.blockDim, arguments,
                                node.sharedMemBytes, queue);
    }
    return code;
}

cudaError_t Recording::send(cudaStream_t queue, uint64_t unloads)
{
    if (std::exchange(known_unloads, unloads) != unloads)
        graphs.clear();
    cudaError_t code = cudaSuccess;
    if (pending.nodes.size() < FEWEST_NODES || !try_as_graph(queue, &code))
        code = send_one_by_one(queue);
    pending.nodes.clear();
    pending.bytes.clear();
    for (ad_cached_kernel *kernel : held)
        ad_cached_kernel_release(kernel);
    held.clear();
    return code;
}

} // namespace arrayd
