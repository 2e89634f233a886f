package environment

import (
	"fmt"
	"net"

	"berth/runtime/link"
)

// jvmOptions lead Java programs to the proxy and the trusted certificates, since the JVM reads none of the variables
// for those. It leaves loopback out by itself. Gradle and Maven 3.8 follow the JVM's properties; later Mavens have to
// be told to.
func jvmOptions() map[string]string {
	host, port, _ := net.SplitHostPort(link.ProxyAddr)
	return map[string]string{
		"JAVA_TOOL_OPTIONS": fmt.Sprintf(
			"-Dhttp.proxyHost=%[1]s -Dhttp.proxyPort=%[2]s -Dhttps.proxyHost=%[1]s -Dhttps.proxyPort=%[2]s "+
				"-Djavax.net.ssl.trustStore=%[3]s", host, port, javaStoreFile),
		"MAVEN_OPTS": "-Daether.connector.http.useSystemProperties=true " +
			"-Daether.transport.apache.useSystemProperties=true",
	}
}
