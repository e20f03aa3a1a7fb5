// Runs agent.onnx for one episode: ./act agent/agent.onnx
// For each decision it reads the numbers of every input but `state`, in the graph's order, and prints the action.
// On a robot, the sensors take the place of std::cin, and the servos that of std::cout.
#include <onnxruntime_cxx_api.h>

#include <algorithm>
#include <cstdlib>
#include <iostream>
#include <string>
#include <vector>

template <typename T> void read_numbers(Ort::Value& tensor) {
  std::string word;
  for (size_t i = 0; i < tensor.GetTensorTypeAndShapeInfo().GetElementCount() && std::cin >> word; i++)
    tensor.GetTensorMutableData<T>()[i] = static_cast<T>(std::stod(word));
}

void read_input(Ort::Value& tensor) {
  switch (tensor.GetTensorTypeAndShapeInfo().GetElementType()) {
    case ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT: return read_numbers<float>(tensor);
    case ONNX_TENSOR_ELEMENT_DATA_TYPE_DOUBLE: return read_numbers<double>(tensor);
    case ONNX_TENSOR_ELEMENT_DATA_TYPE_INT64: return read_numbers<int64_t>(tensor);
    case ONNX_TENSOR_ELEMENT_DATA_TYPE_BOOL: return read_numbers<bool>(tensor);
    default: throw std::runtime_error("add a case for the type of this observation");
  }
}

int main(int argc, char** argv) try {
  if (argc != 2) throw std::runtime_error("usage: act AGENT.onnx");
  setenv("ORT_DISABLE_TELEMETRY", "1", 1);  // before onnxruntime starts, or it may report to its maker
  Ort::Env env;
  Ort::SessionOptions options;
  options.SetIntraOpNumThreads(1);
  Ort::Session agent(env, argv[1], options);
  Ort::AllocatorWithDefaultOptions allocator;

  const std::vector<std::string> names = agent.GetInputNames();
  std::vector<const char*> input_names, output_names{"action", "next_state", "fault"};
  std::vector<Ort::Value> inputs;
  size_t state = 0;
  for (size_t i = 0; i < names.size(); i++) {
    const Ort::TypeInfo type = agent.GetInputTypeInfo(i);
    std::vector<int64_t> shape = type.GetTensorTypeAndShapeInfo().GetShape();
    shape[0] = 1;  // a batch of one
    const auto element = type.GetTensorTypeAndShapeInfo().GetElementType();
    inputs.push_back(Ort::Value::CreateTensor(allocator, shape.data(), shape.size(), element));
    input_names.push_back(names[i].c_str());
    if (names[i] == "state") {  // zeros start an episode
      std::fill_n(inputs[i].GetTensorMutableData<float>(), shape[1], 0.0f);
      state = i;
    }
  }

  std::cout.precision(9);
  while (true) {
    for (size_t i = 0; i < inputs.size(); i++)
      if (i != state) read_input(inputs[i]);
    if (!std::cin) return 0;
    auto outputs = agent.Run(Ort::RunOptions{}, input_names.data(), inputs.data(), inputs.size(),
                             output_names.data(), output_names.size());
    if (const int64_t fault = *outputs[2].GetTensorData<int64_t>())
      throw std::runtime_error(fault == 2 ? "no action is allowed" : "a value is not finite");
    inputs[state] = std::move(outputs[1]);
    const auto action = outputs[0].GetTensorTypeAndShapeInfo();
    for (size_t i = 0; i < action.GetElementCount(); i++)
      switch (action.GetElementType()) {
        case ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT: std::cout << outputs[0].GetTensorData<float>()[i] << ' '; break;
        case ONNX_TENSOR_ELEMENT_DATA_TYPE_INT64: std::cout << outputs[0].GetTensorData<int64_t>()[i] << ' '; break;
        default: throw std::runtime_error("add a case for the type of this action");
      }
    std::cout << std::endl;
  }
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
