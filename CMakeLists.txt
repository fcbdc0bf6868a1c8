cmake_minimum_required(VERSION 3.16)
project(phd_sensor_control)

find_package(ament_cmake REQUIRED)
find_package(ament_cmake_python REQUIRED)
find_package(rosidl_default_generators REQUIRED)
find_package(action_msgs REQUIRED)
find_package(builtin_interfaces REQUIRED)
find_package(geometry_msgs REQUIRED)
find_package(std_msgs REQUIRED)

file(GLOB messages CONFIGURE_DEPENDS RELATIVE "${PROJECT_SOURCE_DIR}" msg/*.msg srv/*.srv action/*.action)
rosidl_generate_interfaces(${PROJECT_NAME} ${messages}
  DEPENDENCIES action_msgs builtin_interfaces geometry_msgs std_msgs)

# The messages already form a Python package of this name, so ament_python_install_package would
# clash. The source goes into the same folder instead.
ament_get_python_install_dir(python_dir)
install(DIRECTORY ${PROJECT_NAME} DESTINATION "${python_dir}" PATTERN __pycache__ EXCLUDE)
install(DIRECTORY config/ DESTINATION "${python_dir}/${PROJECT_NAME}/configs")
install(DIRECTORY config launch rviz DESTINATION share/${PROJECT_NAME} PATTERN __pycache__ EXCLUDE)

function(install_entry_point name module function argument)
  set(script "${PROJECT_BINARY_DIR}/entry_points/${name}")
  configure_file(scripts/entry_point.in "${script}" @ONLY)
  install(PROGRAMS "${script}" DESTINATION lib/${PROJECT_NAME})
endfunction()

file(GLOB nodes CONFIGURE_DEPENDS ${PROJECT_NAME}/ros/*_node.py)
foreach(path ${nodes})
  get_filename_component(executable "${path}" NAME_WE)
  string(REGEX REPLACE "_node$" "" node ${executable})
  install_entry_point(${executable} ros.main run "'${node}'")
endforeach()
install_entry_point(task ros.task_command main "")
install_entry_point(phd-sensor-control cli main "")
install(PROGRAMS "${PROJECT_BINARY_DIR}/entry_points/phd-sensor-control" DESTINATION bin)

if(BUILD_TESTING)
  find_package(ament_cmake_pytest REQUIRED)
  ament_add_pytest_test(pytest test TIMEOUT 1800)
endif()

ament_export_dependencies(rosidl_default_runtime)
ament_package()

# From Lyrical on, ament_package installs rosidl's empty __init__.py over ours.
install(FILES ${PROJECT_NAME}/__init__.py DESTINATION "${python_dir}/${PROJECT_NAME}")
